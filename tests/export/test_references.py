"""What an export carries for a device to check it by."""

import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.device.exports import change_manifest
from tests.prediction.cards import BLUE, MIDDLE, RED, scene, write_model
from trapline.data.catalog import Catalog
from trapline.data.decoding import decode
from trapline.errors import TraplineError
from trapline.export.references import store_references
from trapline.export.verification import Reference
from trapline.files import read_json
from trapline.inference.detector import Detector
from trapline.inference.references import check_references, check_whole, read_references


def test_the_stage_stores_references_that_the_weights_repeat_and_a_wrong_crop_does_not(staged):
    export, model = staged.path("export", "dinov2"), Detector.load(staged.path("model", "dinov2"))
    assert read_json(export / "export.json")["precisions"]["fp32"]["references"] == 6
    check_whole(export / "fp32")
    assert check_references(model, export / "fp32", "torch") == 1
    values = model.manifest.model_dump()
    values["inputs"]["crops"]["context"] *= 3
    with pytest.raises(TraplineError, match="repeats only"):
        check_references(Detector(type(model.manifest)(**values), model.runtime), export / "fp32", "torch")


def stored(tmp_path, pictures, labels, people=()):
    """Pictures are told apart by their grey."""
    files = list(pictures)
    images = pd.DataFrame({"file": files, "sequence": [file[0] for file in files], "status": "tagged"})
    tags = pd.DataFrame({"file": files, "label": [labels.get(file, "fox") for file in files]})
    catalog, export = Catalog(images, tags[:0], tags), write_model(tmp_path / "fp32")
    reader = SimpleNamespace(read=lambda file, _: pictures[file])
    change_manifest(export, weights_hash="w")
    count = store_references({"fp32": export}, Reference.of(Detector.load(export), catalog, reader), catalog, people)
    return export, count["fp32"]


def test_no_picture_of_a_person_is_among_them(tmp_path):
    fox, walker = (RED, MIDDLE), (BLUE, (0.7, 0.1, 0.9, 0.9))
    patches = {"a labelled": [fox], "a next": [fox], "detected": [fox, walker], "located": [fox], "safe": [fox]}
    pictures = {file: scene(*each, grey=20 * number) for number, (file, each) in enumerate(patches.items())}
    export, count = stored(tmp_path, pictures, {"a labelled": "person"}, ["located"])
    (jpeg,) = read_references(export)[0].values()
    assert (count, decode(jpeg)[0, 0, 0]) == (1, pytest.approx(80, abs=3))
    assert not Image.open(io.BytesIO(jpeg)).getexif()
    assert b"safe" not in b"".join(path.read_bytes() for path in (export / "references").iterdir())


def test_with_only_people_there_are_none(tmp_path):
    export, count = stored(tmp_path, {"a": scene((BLUE, MIDDLE))}, {})
    assert (count, (export / "references").exists()) == (0, False)


def test_cluttered_pictures_stay_within_the_budget(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (6, 288, 384, 1), np.uint8).repeat(3, axis=3)
    noise[:, 70:200, 90:200] = RED
    export, count = stored(tmp_path, dict(zip("abcdef", noise, strict=True)), {})
    assert 0 < count < 6
    assert sum(path.stat().st_size for path in (export / "references").iterdir()) < 150_000
