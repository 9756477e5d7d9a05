"""Confidence and the threshold, chosen on held-out images."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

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
    )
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
