"""A mask stays on its animal from the COCO file to the training example. pycocotools draws the truth."""

import json
import time

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks

from tests.data.surveys import rows, write_coco
from trapline.data import masks
from trapline.data.augmentation import write_copies
from trapline.data.boxes import to_px
from trapline.data.catalog import Catalog
from trapline.data.listing import write_left_out
from trapline.data.mending import mend_boxes
from trapline.data.params import AugmentParams, IngestParams
from trapline.data.pictures import Pictures
from trapline.data.reading import ingest_data, read_catalog
from trapline.training.examples import training_examples

HEIGHT, WIDTH = 300, 400
POLYGONS = [[60, 50, 300, 70, 280, 110, 130, 120, 110, 250, 70, 240], [200, 180, 290, 200, 230, 245]]
BOX = [60, 50, 240, 200]
PACKED = coco_masks.merge(coco_masks.frPyObjects(POLYGONS, HEIGHT, WIDTH))
ANIMAL = coco_masks.decode(PACKED)
RUNS = np.diff(np.flatnonzero(np.diff(ANIMAL.ravel("F"), prepend=1, append=1))).tolist()
FORMS = {
    "polygons": POLYGONS,
    "runs": {"size": [HEIGHT, WIDTH], "counts": RUNS},
    "packed runs": {"size": [HEIGHT, WIDTH], "counts": PACKED["counts"].decode()},
}


def ingested(tmp_path, segmentation=POLYGONS, box=BOX, orientation=1):
    """A red animal with a mask, and a second picture whose box has none."""
    folder = write_coco(tmp_path / "data" / "survey", rows("a", 1), images=False)
    document, exif = json.loads((folder / "labels.json").read_text()), Image.Exif()
    exif[0x0112] = orientation
    (folder / "a").mkdir()
    for image in document["images"]:
        image |= {"width": WIDTH, "height": HEIGHT}
        Image.fromarray(ANIMAL[..., None] * np.uint8([255, 0, 0])).save(folder / image["file_name"], exif=exif)
    document["annotations"][0] |= {"bbox": box, "segmentation": segmentation}
    (folder / "labels.json").write_text(json.dumps(document))
    ingest_data(tmp_path / "data", IngestParams(), tmp_path / "catalog").save(tmp_path / "catalog")
    catalog = Catalog.load(tmp_path / "catalog")
    return Catalog(catalog.images.assign(split="train"), mend_boxes(catalog.boxes), catalog.tags)


def overlap_with_the_red(example, pictures):
    picture = pictures.read(example.file).astype(int)
    red = picture[..., 0] - picture[..., 1] > 60
    mask = masks.pasted(example.masks[0], to_px(example.xyxy_norm[0], picture), red.shape)
    return (mask & red).sum() / (mask | red).sum()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_segmentation_is_read(form, tmp_path):
    masked, plain = training_examples(ingested(tmp_path, FORMS[form]), ["deer"])
    assert overlap_with_the_red(masked, Pictures(tmp_path / "catalog")) > 0.93
    assert plain.masks == (None,)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_a_mask_turns_with_its_picture(orientation, tmp_path):
    example = training_examples(ingested(tmp_path, orientation=orientation), ["deer"])[0]
    assert overlap_with_the_red(example, Pictures(tmp_path / "catalog")) > 0.93


def test_a_mask_is_cut_with_a_box_that_passes_the_edge(tmp_path):
    example = training_examples(ingested(tmp_path, box=[-40, 50, 340, 300]), ["deer"])[0]
    assert overlap_with_the_red(example, Pictures(tmp_path / "catalog")) > 0.88


def test_a_mask_follows_its_pixels_into_augmented_copies(tmp_path):
    params = AugmentParams(copies=8, max_copies=8, rotation=15)
    copies = write_copies(
        ingested(tmp_path, box=[40, 30, 280, 240]), Pictures(tmp_path / "catalog"), params, 0, tmp_path
    )
    masked = [example for example in training_examples(copies, ["deer"]) if example.masks[0]]
    assert len(masked) == 8
    assert min(overlap_with_the_red(example, Pictures(tmp_path)) for example in masked) > 0.85


@pytest.mark.parametrize("segmentation", [[], None, [[1, 2, 3]], "text", 7, {"counts": "?"}, [[0, 0, 5, 0, 5, 5]]])
def test_a_segmentation_that_is_no_mask_leaves_the_box_as_it_is(segmentation, tmp_path):
    boxes = ingested(tmp_path, segmentation).boxes
    assert (len(boxes), masks.MASK in boxes) == (2, False)


def test_a_huge_segmentation_is_soon_dealt_with():
    box, turn = np.array([0.0, 0, 200, 200]), np.linspace(0, 2 * np.pi, 20_000)
    circle, scribble = 100 + 100 * np.c_[np.cos(turn), np.sin(turn)], np.random.default_rng(0).uniform(0, 200, 20_000)
    started = time.process_time()
    assert masks.from_coco({"size": [9, 9], "counts": "o" * 300_000}, box) is None
    assert masks.from_coco([scribble.tolist()], box)
    cells = masks.decode(masks.from_coco([circle.ravel().tolist()], box))
    assert time.process_time() - started < 2
    assert np.mean(cells == masks.decode(masks.ELLIPSE)) > 0.99


def test_no_mask_is_drawn_for_a_command_that_trains_nothing_or_for_a_picture_that_a_sample_leaves_out(tmp_path):
    folder, boxes = tmp_path / "data" / "survey", ingested(tmp_path).boxes
    assert masks.MASK not in read_catalog(folder, IngestParams(), pictures=False).boxes
    masked = boxes.dropna()["file"].item().removeprefix("survey/")
    (folder / masked).unlink()
    write_left_out(folder, [masked])
    boxes = ingest_data(tmp_path / "data", IngestParams(), tmp_path / "sample").boxes
    assert (len(boxes), masks.MASK in boxes) == (1, False)


def test_data_sets_with_and_without_masks_are_read_together(tmp_path):
    write_coco(tmp_path / "data" / "plain", rows("b", 1))
    examples = training_examples(ingested(tmp_path), ["deer"])
    assert [bool(mask) for example in examples for mask in example.masks] == [False, False, True, False]
