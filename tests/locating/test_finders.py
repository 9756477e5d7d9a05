"""The finders that are models, and a project with no box at all."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.conftest import run_stages, skip_unless, small_params
from trapline.data.boxes import XYXY, iou
from trapline.data.cameras import pin_cameras
from trapline.data.catalog import Catalog
from trapline.data.decoding import decode
from trapline.data.reading import read_labels
from trapline.errors import TraplineError
from trapline.files import read_json, write_json
from trapline.inference.detector import Detector
from trapline.locating import plan
from trapline.locating.choosing import Bars
from trapline.locating.finders import DETR, Finder, Finders
from trapline.locating.params import LocateParams
from trapline.models.pretrained import hub_weights
from trapline.project.estimate import estimate
from trapline.project.layout import Project
from trapline.stages.graph import STAGES
from trapline.stages.locate import locate
from trapline.stages.params import Params
from trapline.store import Store


def share_right(made, truth):
    pairs = made.reset_index().merge(truth, on=["file", "label"], suffixes=("", "_true"))
    overlap = iou(pairs[XYXY].to_numpy(float), pairs[[f"{corner}_true" for corner in XYXY]].to_numpy(float))
    return pairs.loc[overlap > 0.5, "index"].nunique() / len(made)


def test_a_survey_with_tags_and_no_box_goes_through_every_stage(sample, prepared, tmp_path, monkeypatch):
    project, params = Project(tmp_path), small_params()
    folder = shutil.copytree(sample, project.path("data") / sample.name)
    labels = read_json(folder / "annotations.json")
    labels["annotations"] = [{k: v for k, v in each.items() if k != "bbox"} for each in labels["annotations"]]
    (folder / "annotations.json").write_text(json.dumps(labels))
    write_json(project.params_file, params.as_dict())

    # DETR knows no drawn animals. Its stand-in misses a quarter of the images, which are left to the learnt finder.
    truth = Catalog.load(prepared.path("splits")).boxes
    seen = truth[truth.groupby("file").ngroup() % 4 > 0]
    seen = seen.assign(box=seen.groupby("file").cumcount(), label="animal", confidence=0.9, probability=1.0)
    monkeypatch.setattr(Finders, "detr", lambda _: Finder("DETR", Bars(0.5, 0.5, 0.5), lambda files: (seen, files)))
    monkeypatch.setattr(plan, "LEARNER", params.arms["dinov2"])
    monkeypatch.setattr(plan, "FEWEST_TO_LEARN_FROM", 10)
    run_stages(project, params, "ingest", "validate")
    pin_cameras(Catalog.load(project.path("validation")), project.path("cameras_csv"), params.split, params.seed)
    run_stages(project, params, *list(STAGES)[2:])

    train = Catalog.load(project.path("located"))
    assert Catalog.load(project.path("splits")).boxes.empty
    assert set(train.images["split"]) == {"train"}
    assert train.boxes["machine"].all()
    assert share_right(train.boxes[~train.boxes["file"].isin(seen["file"])], truth) > 0.6
    scores = read_json(project.metrics_file)["dinov2"]["trans_test"]
    assert scores["species_accuracy"] > 0.7
    assert scores["map50"] is None
    assert read_json(project.path("promotion") / "promotion.json")["verdict"] == "promoted"


def test_an_earlier_model_gives_boxes_and_searches_no_picture_twice(trained, tmp_path, monkeypatch):
    truth = Catalog.load(trained.path("splits"))
    images = truth.images.replace({"status": {"boxed": "tagged"}})
    replace(truth, images=images, boxes=truth.boxes.iloc[:0], tags=truth.labels).save(tmp_path / "splits")
    params, store = LocateParams(source=str(trained.path("model", "dinov2"))), Store(tmp_path / "store", 10**9)

    def boxes(name):
        locate(params, 0, trained.path("catalog"), tmp_path / "splits", store, tmp_path / name)
        return Catalog.load(tmp_path / name).boxes

    first = boxes("first")
    assert len(first) > len(truth.in_splits("train").boxes) / 2
    assert share_right(first, truth.boxes) > 0.8
    monkeypatch.delattr(Detector, "load")
    pd.testing.assert_frame_equal(boxes("second"), first)


def test_detr_boxes_real_coyotes_and_cars(real_data, tmp_path):
    from trapline.locating.detr import Detr

    try:
        detr = Detr(hub_weights(DETR, True, "locate.detr_weights"))
    except TraplineError as error:
        skip_unless(False, str(error))
    boxes = read_labels(real_data / "cct20-mini", pictures=False).in_splits("train").boxes
    for label, column in (("coyote", 0), ("car", 2)):
        true = boxes[boxes["label"] == label].head(3)
        found = detr.detect([decode((real_data / "cct20-mini" / file).read_bytes(), 640) for file in true["file"]])
        best = [each.xyxy_norm[np.argmax(each.confidence * each.probabilities[:, column])] for each in found]
        assert np.median(iou(np.stack(best), true[XYXY].to_numpy(float))) > 0.5
    (tmp_path / "other.safetensors").write_text("no weights")
    with pytest.raises(TraplineError, match="does not hold DETR's weights"):
        Detr(tmp_path / "other.safetensors")


def test_the_estimate_states_the_time_that_tags_add():
    def cost(tagged, boxed, **locate):
        return estimate(Params(locate=LocateParams(**locate)), 10_000, 10**9, tagged=tagged, boxed=boxed)

    assert cost(0, 10_000).seconds < cost(2000, 8000).seconds < cost(10_000, 0).seconds
    assert "boxes for tags" in cost(2000, 8000).describe()
    assert cost(100, 9900) == cost(10_000, 0, source="md.json") == cost(0, 10_000)
