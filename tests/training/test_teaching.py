"""Learning from a teacher."""

import json
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import pandas as pd
import pytest

from tests.conftest import small_params
from trapline.cluster import tasks
from trapline.data.boxes import XYXY, iou
from trapline.data.catalog import Catalog
from trapline.data.detections import UNKNOWN
from trapline.data.pictures import Pictures
from trapline.errors import TraplineError
from trapline.files import read_json
from trapline.inference.detector import Detector
from trapline.models.families import SHIPPED_ARMS
from trapline.models.manifest import Manifest
from trapline.stages.train import train
from trapline.store import Store
from trapline.training.held_out import HELD_OUT
from trapline.training.teaching import labelled_by, refuse_stale_teacher, sure_labels

SHORT = {"epochs": 1, "batch_size": 2}


def unreviewed(catalog):
    return replace(catalog, images=catalog.images.assign(status="unreviewed"), boxes=catalog.boxes.iloc[:0])


def test_a_teacher_labels_the_train_split_as_people_did_and_sees_no_other(trained):
    truth, pictures = Catalog.load(trained.path("splits")), Pictures(trained.path("catalog"))
    labelled = labelled_by(Detector.load(trained.path("model", "dinov2")), unreviewed(truth), pictures, seed=0)
    assert set(labelled.images["split"]) == {"train"}
    assert labelled.boxes["machine"].all()
    pairs = labelled.boxes.reset_index().merge(truth.boxes, on=["file", "label"], suffixes=("", "_true"))
    right = iou(pairs[XYXY].to_numpy(float), pairs[[f"{corner}_true" for corner in XYXY]].to_numpy(float)) > 0.5
    assert pairs["index"][right].nunique() > 0.85 * len(labelled.boxes) > 0.4 * len(truth.in_splits("train").boxes)


def test_of_a_large_archive_a_teacher_sees_a_sample_from_every_camera(trained, monkeypatch):
    truth, pictures = Catalog.load(trained.path("splits")), Pictures(trained.path("catalog"))
    cameras = truth.in_splits("train").images["location"].nunique()
    monkeypatch.setattr("trapline.training.teaching._MOST", cameras)
    monkeypatch.setattr("trapline.training.teaching.sure_labels", lambda shown, *_: shown)
    shown = labelled_by(Detector.load(trained.path("model", "dinov2")), unreviewed(truth), pictures, seed=0).images
    assert len(shown) == shown["location"].nunique() == cameras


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
    assert read_json(tmp_path / "edge" / "history.json")[-1]["metrics"]["crops-qat/hint"] > 0


def test_a_teacher_of_other_classes_or_of_a_camera_now_held_out_is_refused(trained):
    teacher, now = trained.path("model", "dinov2"), Catalog.load(trained.path("located")).fully_labelled()
    refuse_stale_teacher(teacher, now)
    renamed = replace(now, boxes=now.boxes.replace({"label": {now.classes[0]: "quoll"}}))
    moved = replace(now, images=now.images.replace({"camera_id": {now.images["camera_id"][0]: "another"}}))
    for changed in renamed, moved:
        with pytest.raises(TraplineError, match="Train dinov2 again"):
            refuse_stale_teacher(teacher, changed)


def test_a_dinov2_student_learns_from_unreviewed_images_and_audits_only_the_given_labels(trained, tmp_path):
    everything, located = Catalog.load(trained.path("splits")), Catalog.load(trained.path("located"))
    given = located.where(~located.images["camera_id"].duplicated() | ~located.images.index.isin(range(0, 999, 2)))
    hidden = located.where(~located.images["file"].isin(given.images["file"]))
    Catalog.concat(given, unreviewed(hidden), everything.in_splits("cis_val")).save(tmp_path / "splits")
    given.save(tmp_path / "located")
    arms = {"dinov2": SHIPPED_ARMS["dinov2"].shrunk().model_dump(mode="json")}
    arms["pupil"] = arms["dinov2"] | SHORT | {"teacher": "dinov2", "batch_size": 32, "crops_per_box": 1}
    inputs = {name: trained.path(name) for name in ("catalog", "augmented")}
    inputs |= {name: tmp_path / name for name in ("splits", "located")} | {"teacher": trained.path("model", "dinov2")}
    params = small_params(active=list(arms), arms=arms)
    sections = params.train, params.ingest, params.split, params.seed
    train("pupil", params.arm("pupil"), *sections, store=Store(tmp_path / "store", 0), out=tmp_path, **inputs)
    assert set(pd.read_parquet(tmp_path / HELD_OUT)["file"]) == set(given.fully_labelled().boxes["file"])
