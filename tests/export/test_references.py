"""What an export carries for a device to check it by."""

import io
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.device.exports import change_manifest, write_export
from tests.prediction.cards import BLUE, MIDDLE, RED, scene, write_model
from trapline.data.catalog import Catalog
from trapline.data.decoding import decode
from trapline.errors import TraplineError
from trapline.export.references import store_references
from trapline.export.verification import Reference
from trapline.files import read_json
from trapline.inference.detector import Detector
from trapline.inference.references import check_references, check_whole, detect_each, read_references, write_references


def test_the_stage_stores_references_that_the_weights_repeat_and_a_wrong_crop_does_not(staged):
    export, model = staged.path("export", "dinov2"), Detector.load(staged.path("model", "dinov2"))
    assert read_json(export / "export.json")["precisions"]["fp32"]["references"] == 6
    check_whole(export / "fp32")
    assert check_references(model, export / "fp32", "torch") == 1
    values = model.manifest.model_dump()
    values["inputs"]["crops"]["context"] *= 3
    with pytest.raises(TraplineError, match="repeats only"):
        check_references(Detector(type(model.manifest)(**values), model.runtime), export / "fp32", "torch")


@pytest.mark.parametrize(("precision", "moved", "passes"), [("int8", 1, True), ("int8", 2, False), ("fp32", 1, False)])
def test_int8_may_miss_more_of_them_than_fp32(tmp_path, precision, moved, passes):
    export = write_export(tmp_path, precision)
    detector, (jpegs, _, threshold) = Detector.load(export), read_references(export)
    expected = detect_each(detector, jpegs := jpegs | {"again": jpegs["1.jpg"]})
    box = expected[expected["confidence"] >= threshold].groupby(["file", "box"]).ngroup()
    assert box.nunique() == 4
    expected.loc[box.index[box < moved], ["x1", "x2"]] += 0.1
    write_references(export, jpegs, expected, threshold)
    with nullcontext() if passes else pytest.raises(TraplineError, match="repeats only"):
        assert check_references(detector, export, "a test") == pytest.approx(3 / 4)


def stored(tmp_path, pictures, labels, people=(), splits=None):
    """Pictures are told apart by their grey. A label of None is an empty picture."""
    files = list(pictures)
    images = pd.DataFrame({"file": files, "sequence": [file[0] for file in files], "status": "tagged"})
    images = images.assign(hash=files, location="ridge", split=[(splits or {}).get(f, "trans_val") for f in files])
    tags = pd.DataFrame({"file": files, "label": [labels.get(file, "fox") for file in files]}).dropna()
    images.loc[~images["file"].isin(tags["file"]), "status"] = "empty"
    catalog, export = Catalog(images, tags[:0], tags), write_model(tmp_path / "fp32")
    reader = SimpleNamespace(read=lambda file, _: pictures[file])
    change_manifest(export, weights_hash="w")
    reference = Reference.of(Detector.load(export), catalog.in_splits("trans_val"), reader)
    return export, store_references({"fp32": export}, reference, catalog, people)["fp32"]


def test_no_picture_of_a_person_is_among_them(tmp_path):
    fox, walker = (RED, MIDDLE), (BLUE, (0.7, 0.1, 0.9, 0.9))
    patches = {"a labelled": [fox], "a next": [fox], "detected": [fox, walker], "located": [fox], "safe": [fox]}
    pictures = {file: scene(*each, grey=20 * number) for number, (file, each) in enumerate(patches.items())}
    export, count = stored(tmp_path, pictures, {"a labelled": "person"}, ["located"])
    (jpeg,) = read_references(export)[0].values()
    assert (count, decode(jpeg)[0, 0, 0]) == (1, pytest.approx(80, abs=3))
    assert not Image.open(io.BytesIO(jpeg)).getexif()
    assert b"safe" not in b"".join(path.read_bytes() for path in (export / "references").iterdir())


def test_where_val_has_no_animal_alone_they_come_from_train(tmp_path):
    fox, walker = (RED, MIDDLE), (BLUE, (0.7, 0.1, 0.9, 0.9))
    patches = {name: [fox] for name in ("person", "empty", "car", "held out", "safe")} | {"walked by": [fox, walker]}
    pictures = {file: scene(*each, grey=20 * number) for number, (file, each) in enumerate(patches.items())}
    splits = {"held out": "trans_test", "safe": "train", "walked by": "train"}
    export, count = stored(tmp_path, pictures, {"person": "person", "empty": None, "car": "car"}, splits=splits)
    (jpeg,) = read_references(export)[0].values()
    assert (count, decode(jpeg)[0, 0, 0]) == (1, pytest.approx(80, abs=3))


def test_banners_are_cut_off(tmp_path):
    picture = scene((RED, MIDDLE), grey=60)
    picture[: len(picture) // 10] = picture[-len(picture) // 10 :] = 255
    (jpeg,) = read_references(stored(tmp_path, {"a": picture}, {})[0])[0].values()
    assert decode(jpeg).min(axis=2).max() < 128


def test_with_only_people_there_are_none(tmp_path):
    export, count = stored(tmp_path, {"a": scene((BLUE, MIDDLE))}, {})
    assert (count, (export / "references").exists()) == (0, False)


def test_cluttered_pictures_stay_within_the_budget(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (6, 288, 384, 1), np.uint8).repeat(3, axis=3)
    noise[:, 70:200, 90:200] = RED
    export, count = stored(tmp_path, dict(zip("abcdef", noise, strict=True)), {})
    assert 0 < count < 6
    assert sum(path.stat().st_size for path in (export / "references").iterdir()) < 150_000
