import cv2
import numpy as np
import pandas as pd
import pytest

from tests.data.surveys import rows, snapshot, write_coco
from trapline.data.augmentation import plan_copies
from trapline.data.boxes import iou, to_norm
from trapline.data.catalog import Catalog
from trapline.data.contact_sheet import write_contact_sheet
from trapline.data.params import AugmentParams, IngestParams
from trapline.data.pictures import Pictures
from trapline.data.privacy import files_with_people
from trapline.data.reading import ingest_data
from trapline.data.transforms import vary
from trapline.stages.augment import augment


@pytest.mark.parametrize("seed", range(12))
def test_a_box_follows_its_pixels_and_stays_tight(seed):
    picture = cv2.ellipse(np.zeros((300, 400, 3), np.uint8), (130, 170), (70, 30), 0, 0, 360, (255, 0, 0), -1)
    box = to_norm(np.array([[60, 140, 201, 201]]), picture)
    varied, moved, _ = vary(picture, box, AugmentParams(rotation=45), np.random.default_rng(seed))
    ys, xs = np.nonzero(varied[..., 0].astype(int) - varied[..., 1] > 50)
    assert iou(moved[0], to_norm(np.array([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]), varied)) > 0.93


def train_set(common, rare):
    files = [f"deer{n}" for n in range(common)] + [f"lynx{n}" for n in range(rare)]
    images = pd.DataFrame({"file": files, "hash": files, "split": "train", "status": "boxed"})
    boxes = pd.DataFrame({"file": files, "label": [file[:4] for file in files]})
    return Catalog(images, boxes, boxes[:0])


def test_rare_classes_get_more_copies_and_a_total_is_exact():
    counts = plan_copies(train_set(900, 100), AugmentParams(), 0)["file"].str[:4].value_counts()
    assert counts.sum() == 600
    assert (counts["lynx"] / 100) / (counts["deer"] / 900) == pytest.approx(3, rel=0.15)
    assert len(plan_copies(train_set(12_000, 99), AugmentParams(total=19_143), 0)) == 19_143 - 12_099


def test_new_images_leave_nearly_all_copies_as_they_were():
    before, after = (plan_copies(train_set(*sizes), AugmentParams(), 0) for sizes in ((900, 100), (1000, 110)))
    assert len(before.merge(after)) >= 0.97 * len(before)


@pytest.fixture
def run(tmp_path):
    write_coco(tmp_path / "data/s", rows("ab", labels=("deer", "hiker")))
    catalog = ingest_data(tmp_path / "data", IngestParams(), tmp_path / "catalog")
    catalog.images["split"] = catalog.images["location"].map({"a": "train", "b": "trans_val"})

    def run(name, params, seed=0, skip=0):
        catalog.where(catalog.images.index.to_series() >= skip).save(tmp_path / "splits")
        (tmp_path / name).mkdir()
        augment(params, seed, tmp_path / "catalog", tmp_path / "splits", tmp_path / name)
        return Catalog.load(tmp_path / name)

    return run


def test_copies_are_of_train_only_and_depend_on_the_image_and_seed_alone(run, tmp_path):
    params = AugmentParams(copies=1, rare_weight=0)
    first = run("first", params).images
    assert (len(first), set(first["split"]), set(first["location"])) == (12, {"train"}, {"a"})
    run("again", params)
    assert snapshot(tmp_path / "again") == snapshot(tmp_path / "first")
    assert set(run("fewer", params, skip=3).images["hash"]) < set(first["hash"])
    assert set(run("other", params, seed=1).images["hash"]).isdisjoint(first["hash"])


def test_no_copies_still_gives_an_output_that_loads(run, tmp_path):
    assert run("none", AugmentParams(copies=0)).boxes.empty
    assert Pictures(tmp_path / "catalog", tmp_path / "none").read("s/a/IMG_0000.JPG").shape == (40, 80, 3)


def test_the_contact_sheet_shows_no_person(run, tmp_path):
    copies, originals = run("out", AugmentParams(copies=1)), Catalog.load(tmp_path / "splits")
    pictures = Pictures(tmp_path / "catalog", tmp_path / "out")
    shown = write_contact_sheet(originals, copies, pictures, tmp_path / "sheet.jpg")
    assert set(Catalog.concat(originals, copies).boxes.set_index("file").loc[shown, "label"]) == {"deer"}


def test_a_detected_person_hides_the_whole_burst():
    images = pd.DataFrame({"file": list("abcd"), "sequence": list("1123")})
    nothing = pd.DataFrame(columns=["file", "label"])
    detections = pd.DataFrame(
        {"file": list("acc"), "box": 0, "confidence": 0.9, "label": ["human", "deer", "human"]}
    ).assign(probability=[0.6, 0.99, 0.01])
    assert files_with_people(Catalog(images, nothing, nothing), detections) == {"a", "b"}
