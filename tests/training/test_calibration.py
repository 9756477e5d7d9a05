"""Confidence and the threshold, chosen on held-out images."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.evaluation.surveys import LEFT, RIGHT, as_tags, catalog, table
from trapline.data.catalog import Catalog
from trapline.models.manifest import Inputs, Manifest
from trapline.training.calibration import calibrate

MANIFEST = Manifest(
    arm="a",
    recipe={},
    classes=["fox"],
    inputs=Inputs(frame_hw=(8, 8), nms_iou=0.5),
    max_side=64,
    data_hash="",
    cameras=[],
)


def calibrated(confidence, right):
    files = [f"{index}.jpg" for index in range(len(right))]
    box = {"label": "fox", "x1": 0.1, "y1": 0.1, "x2": 0.5, "y2": 0.5}
    detections = pd.DataFrame({"file": files, "box": 0, **box, "confidence": confidence, "probability": 1.0})
    images = pd.DataFrame(
        {"file": files, "status": np.where(right, "boxed", "empty"), "location": "a", "sequence": files}
    ).assign(split="cis_val")
    boxes = detections[right][["file", *box]]
    return calibrate(MANIFEST, Catalog(images, boxes, boxes[["file", "label"]][:0]), detections)


def test_a_known_miscalibration_is_recovered():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=4000)
    manifest = calibrated(expit(logits), rng.random(4000) < expit(2 * logits - 1))
    assert manifest.calibration == pytest.approx((2, -1), abs=0.15)


def test_with_few_boxes_confidence_is_left_alone_and_the_threshold_parts_hits_from_false_alarms():
    manifest = calibrated([0.9, 0.7, 0.3, 0.1], np.array([True, True, False, False]))
    assert (manifest.calibration, manifest.threshold) == ((1, 0), 0.5)


def test_with_no_hit_nothing_is_chosen():
    assert calibrated([0.9], np.array([False])) == MANIFEST


def observed(split, offset, count, seed):
    """One box an image, which is on an animal with chance expit(logit + offset)."""
    rng = np.random.default_rng(seed)
    files, logits = np.array([f"{split}/{index}.jpg" for index in range(count)]), 2 * rng.normal(size=count)
    right = rng.random(count) < expit(logits + offset)
    truth = catalog([(file, "fox", LEFT) for file in files[right]], files[~right], split=split)
    return truth, table([(file, LEFT, expit(logit), {"fox": 1}) for file, logit in zip(files, logits, strict=True)])


@pytest.mark.parametrize("labels", [lambda truth: truth, as_tags], ids=["boxes", "tags"])
@pytest.mark.parametrize(("new", "out_of_fold", "offset"), [(1000, False, -1.5), (20, False, 1.5), (1000, True, 0)])
def test_new_cameras_alone_calibrate_where_there_are_enough(labels, new, out_of_fold, offset):
    truths, found = zip(observed("cis_val", 1.5, 1000, 0), observed("trans_val", -1.5, new, 1), strict=True)
    manifest = calibrate(MANIFEST, labels(Catalog.concat(*truths)), pd.concat(found), out_of_fold)
    assert manifest.calibration[1] == pytest.approx(offset, abs=0.3)


def test_with_tags_and_no_empty_image_the_threshold_parts_right_species_from_wrong_ones():
    truth = catalog(tags=[("a", "fox"), ("b", "deer")], split="trans_val")
    rows = [("a", LEFT, 0.9, {"fox": 1}), ("b", LEFT, 0.6, {"deer": 1}), ("b", RIGHT, 0.2, {"fox": 1})]
    manifest = calibrate(MANIFEST, truth, table(rows))
    assert (manifest.calibration, manifest.threshold) == ((1, 0), 0.4)


def test_the_empty_frames_of_a_tagged_sequence_do_not_lower_the_threshold():
    truth = as_tags(catalog([("a", "fox", LEFT)], empty=["b", "c"], split="trans_val"), frames=3, by_sequence=True)
    rows = [(file, LEFT, confidence, {"fox": 1}) for file, confidence in zip("abc", (0.8, 0.1, 0.05), strict=True)]
    assert calibrate(MANIFEST, truth, table(rows)).threshold == 0.4
