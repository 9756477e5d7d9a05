"""Learning from a teacher."""

import json
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import pandas as pd

from tests.conftest import small_params
from trapline.cluster import tasks
from trapline.data.boxes import XYXY, iou
from trapline.data.catalog import Catalog
from trapline.data.detections import UNKNOWN
from trapline.data.pictures import Pictures
from trapline.files import read_json
from trapline.inference.detector import Detector
from trapline.models.families import SHIPPED_ARMS
from trapline.models.manifest import Manifest
from trapline.training.teaching import labelled_by, sure_labels

SHORT = {"epochs": 1, "batch_size": 2}


def unreviewed(catalog):
    return replace(catalog, images=catalog.images.assign(status="unreviewed"), boxes=catalog.boxes.iloc[:0])


def test_a_teacher_labels_the_train_split_as_people_did_and_sees_no_other(trained):
    truth, pictures = Catalog.load(trained.path("splits")), Pictures(trained.path("catalog"))
    labelled = labelled_by(Detector.load(trained.path("model", "dinov2")), unreviewed(truth), pictures)
    assert set(labelled.images["split"]) == {"train"}
    assert labelled.boxes["machine"].all()
    pairs = labelled.boxes.reset_index().merge(truth.boxes, on=["file", "label"], suffixes=("", "_true"))
    right = iou(pairs[XYXY].to_numpy(float), pairs[[f"{corner}_true" for corner in XYXY]].to_numpy(float)) > 0.5
    assert pairs["index"][right].nunique() > 0.85 * len(labelled.boxes) > 0.4 * len(truth.in_splits("train").boxes)


def test_an_image_with_a_doubtful_box_is_neither_an_animal_nor_background():
    rows = [
        ("sure", 0, 0.9, "fox", 0.9),
        ("sure", 1, 0.05, "hare", 0.3),
        ("nothing", 0, 0.05, "fox", 0.9),
        ("maybe a second", 0, 0.9, "fox", 0.9),
        ("maybe a second", 1, 0.3, "fox", 0.9),
        ("which species", 0, 0.9, "fox", 0.4),
        ("stranger", 0, 0.9, UNKNOWN, 0.9),
    ]
    detections = pd.DataFrame(rows, columns=["file", "box", "confidence", "label", "probability"])
    images = pd.DataFrame({"file": detections["file"].unique()})
    catalog = Catalog(images, images.iloc[:0], images.iloc[:0])
    labelled = sure_labels(catalog, detections.assign(x1=0.1, y1=0.1, x2=0.5, y2=0.5), threshold=0.5)
    assert labelled.images.set_index("file")["status"].to_dict() == {"sure": "boxed", "nothing": "empty"}
    assert labelled.boxes["label"].tolist() == ["fox"]


def test_on_kubeflow_a_teacher_is_trained_once_and_then_its_student(prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tasks, "run_stage", Mock(wraps=tasks.run_stage))
    arms = {name: SHIPPED_ARMS[name].shrunk().model_dump(mode="json") | SHORT for name in ("dinov2", "edge")}
    values = {"params": small_params(active=list(arms), arms=arms).as_dict()}
    settings = {arm: json.dumps(values | {"arm": arm}) for arm in arms}
    given = {name: SimpleNamespace(path=prepared.path(name)) for name in ("catalog", "splits", "located", "augmented")}
    out = {name: SimpleNamespace(path=tmp_path / name, metadata={}) for name in ("teachers", *arms)}
    tasks.teach(json.dumps([settings["dinov2"]]), out["teachers"], **given)
    for arm in arms:
        tasks.train(settings[arm], out[arm], out["teachers"], **given)
        assert out[arm].metadata["arm"] == Manifest.load(out[arm].path).arm == arm
    assert [call.args[-1] for call in tasks.run_stage.call_args_list] == ["dinov2", "edge"]
    assert read_json(tmp_path / "edge" / "history.json")[-1]["metrics"]["crops/hint"] > 0
