"""A real YOLOv8, through the train and audit stages."""

from functools import cache, partial

import numpy as np
import pytest
import torch

from tests.audit.scenes import SIDE, marked_animal, write_survey
from trapline.audit.heat import grad_cam
from trapline.audit.params import AuditParams
from trapline.data.catalog import Catalog
from trapline.data.params import IngestParams, SplitParams
from trapline.data.pictures import Pictures, pack_pictures
from trapline.evaluation.scores import average_precision
from trapline.files import read_json
from trapline.inference.catalogued import detect_images
from trapline.inference.detector import Detector
from trapline.models.yolov8.arm import Yolov8Arm
from trapline.stages.audit import audit
from trapline.stages.train import train
from trapline.store import Store
from trapline.training.params import TrainParams

ARM = Yolov8Arm(
    scale="n",
    image_size=SIDE,
    pretrained=False,
    epochs=13,
    validate_every=0,
    optimizer="adamw",
    learning_rate=0.004,
    nominal_batch_size=16,
    warmup_epochs=1,
    mosaic=0,
    zoom=0,
    translate=0,
    hsv=(0, 0, 0),
)


def run_stages(root, shortcut, seed=0):
    survey, copies, model, evaluation, out = (root / name for name in ("survey", "copies", "model", "scores", "audit"))
    sizes = {"train": 240, "cis_val": 24, "trans_val": 24}
    catalog = write_survey(survey, partial(marked_animal, shortcut=shortcut), sizes)
    catalog.in_splits().save(copies)
    pack_pictures([], copies)
    for folder in (model, evaluation, out):
        folder.mkdir()
    shared = {"seed": seed, "catalog": survey, "splits": survey, "store": Store(root / "store", 10**9)}
    shared["located"] = root / "located"
    catalog.in_splits("train").save(shared["located"])
    settings = TrainParams(devices=1), IngestParams(), SplitParams()
    train("yolov8n", ARM, *settings, augmented=copies, out=model, **shared)
    detections = detect_images(Detector.load(model), Pictures(survey), catalog.in_splits("trans_val").images, "Scoring")
    detections.to_parquet(evaluation / "detections.parquet")
    audit(AuditParams(max_images=16, pictures=1, label_images=0), model=model, evaluation=evaluation, out=out, **shared)
    return root


def trans_map50(root, data):
    truth = Catalog.load(data / "survey").in_splits("trans_val")
    detections = detect_images(Detector.load(root / "model"), Pictures(data / "survey"), truth.images, "Scoring")
    return average_precision(truth, detections).map50


@pytest.fixture(scope="module")
def yolo(tmp_path_factory):
    return cache(lambda shortcut: run_stages(tmp_path_factory.mktemp(str(shortcut)), shortcut))


def test_the_audit_passes_a_yolov8_trained_on_clean_data(yolo):
    findings = read_json(yolo(None) / "audit" / "audit.json")
    assert [check["status"] for check in findings["checks"]] == ["passed"] * 3
    assert findings["status"] == "passed"


@pytest.mark.parametrize("shortcut", ["banner", "background"])
def test_the_audit_fails_the_same_recipe_trained_with_a_shortcut_that_its_scores_hide(yolo, shortcut):
    assert trans_map50(yolo(shortcut), yolo(shortcut)) > 0.9
    assert trans_map50(yolo(shortcut), yolo(None)) < trans_map50(yolo(None), yolo(None))
    findings = read_json(yolo(shortcut) / "audit" / "audit.json")
    assert findings["status"] == "failed"
    assert any("from the background or banner" in reason for reason in findings["reasons"])


def test_maps_change_when_the_weights_are_randomised(yolo):
    root = yolo(None)
    detector = Detector.load(root / "model")
    files = Catalog.load(root / "survey").in_splits("trans_val").images["file"][:12]
    pictures = [Pictures(root / "survey").read(file) for file in files]
    found = [each.take(np.array([0])) for each in detector.detect(pictures)]

    def maps():
        heats = [grad_cam(detector.runtime.network, *each)[0] for each in zip(pictures, found, strict=True)]
        return np.stack([heat.values if heat else np.zeros((SIDE, SIDE)) for heat in heats])

    learnt = maps()
    assert np.array_equal(learnt, maps())
    generator = torch.Generator().manual_seed(0)
    for weight in detector.runtime.network.parameters():
        if weight.ndim == 4:
            weight.data = torch.randn(weight.shape, generator=generator).to(weight) * weight.data.std()
    randomised = maps()
    assert randomised.any()
    assert np.corrcoef(learnt.ravel(), randomised.ravel())[0, 1] < 0.5
