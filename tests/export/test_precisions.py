"""FP16 and INT8 ship only if they find what FP32 does."""

import platform
import shutil

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import helper, numpy_helper

from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.errors import TraplineError
from trapline.evaluation.choice import scoring
from trapline.export import precisions
from trapline.export.calibration import calibration_images, input_ranges
from trapline.export.params import ExportParams
from trapline.export.verification import Reference, losses, reference_images, verify
from trapline.inference.detector import Detector
from trapline.models.folder import load_network
from trapline.models.manifest import Manifest
from trapline.registry.bundle import runnable

# On two dozen images, one box more or less is several points.
PARAMS = ExportParams(max_scored_images=24, calibration_images=12, max_drop=0.1)


@pytest.fixture
def fp32(staged, tmp_path):
    return shutil.copytree(staged.path("export", "dinov2") / "fp32", tmp_path / "export" / "fp32")


@pytest.fixture(scope="module")
def data(staged):
    return Catalog.load(staged.path("splits")), Pictures(staged.path("catalog"))


@pytest.fixture(scope="module")
def reference(staged, data):
    original = Detector.load(staged.path("export", "dinov2") / "fp32")
    return Reference.of(original, reference_images(data[0], 24, seed=0), data[1])


@pytest.fixture
def export(staged, fp32, data):
    def run(*wanted):
        model, params = staged.path("model", "dinov2"), PARAMS.model_copy(update={"precisions": wanted})
        return precisions.export_lower_precisions(load_network(model, Manifest.load(model)), fp32, *data, params, 0)

    return run


def test_the_default_arm_is_exported_in_fp32_alone(staged):
    assert [path.name for path in staged.path("export", "dinov2").iterdir() if path.is_dir()] == ["fp32"]


def test_both_ship_smaller_and_predict_takes_int8_where_it_is_faster(fp32, export, monkeypatch):
    results = export("fp16", "int8")
    assert {name: result["reasons"] for name, result in results.items()} == {"fp16": [], "int8": []}
    assert max(result["bytes"] for result in results.values()) < sum(p.stat().st_size for p in fp32.glob("*.onnx"))
    for machine, precision in {"AMD64": "int8", "aarch64": "fp32"}.items():
        monkeypatch.setattr(platform, "machine", lambda machine=machine: machine)
        assert Manifest.load(runnable(fp32.parent)).precision == precision


def test_a_broken_calibration_is_not_shipped(fp32, export, monkeypatch):
    def broken(model, inputs):
        return {layer: (low / 50, high / 50) for layer, (low, high) in input_ranges(model, inputs).items()}

    monkeypatch.setattr(precisions, "input_ranges", broken)
    monkeypatch.setattr(precisions, "FLOAT_SHARES", ())
    monkeypatch.setattr(precisions, "blocks_by_harm", lambda *_: [])
    result = export("int8")["int8"]
    assert result["status"] == "failed"
    assert "of its detections are the original's" in result["reasons"][0]
    assert not fp32.with_name("int8").exists()
    assert runnable(fp32.parent) == fp32


def test_a_graph_that_a_runtime_refuses_is_recorded_and_stops_nothing(fp32, export, monkeypatch):
    def unknown_operator(model, inputs):
        model.graph.node[0].op_type = "Unheard"
        return input_ranges(model, inputs)

    monkeypatch.setattr(precisions, "input_ranges", unknown_operator)
    result = export("int8")["int8"]
    assert result["status"] == "failed"
    assert "Unheard" in result["reasons"][0]
    assert runnable(fp32.parent) == fp32


def test_a_layer_that_int8_ruins_is_found_and_kept_in_float(export, monkeypatch):
    ruined = []

    def one_broken(model, inputs):
        ranges = dict(input_ranges(model, inputs))
        if not ruined:
            ruined.append(list(ranges)[-3])
            ranges[ruined[0]] = (-1e4, 1e4)
        return ranges

    monkeypatch.setattr(precisions, "input_ranges", one_broken)
    result = export("int8")["int8"]
    assert result["status"] == "passed"
    assert f"frame: {ruined[0]}" in result["float_layers"]


def test_a_graph_that_places_the_picture_elsewhere_in_its_frame_is_refused(fp32, reference):
    """As if its padding were all at one side."""
    model, height = onnx.load(fp32 / "frame.onnx"), Manifest.load(fp32).inputs.frame_hw[0]
    for node in model.graph.node:
        node.input[:] = ["moved" if name == "pixels" else name for name in node.input]
    model.graph.initializer.append(numpy_helper.from_array(np.roll(np.arange(height), height // 3), "rows"))
    model.graph.node.insert(0, helper.make_node("Gather", ["pixels", "rows"], ["moved"], axis=1))
    onnx.save(model, fp32 / "frame.onnx")
    assert "of its detections are the original's" in verify(fp32, reference, PARAMS)["reasons"][0]


def test_a_manifest_that_letterboxes_to_another_size_is_refused(fp32, reference):
    values = Manifest.load(fp32).model_dump()
    values["inputs"]["frame_hw"] = values["inputs"]["frame_hw"][::-1]
    Manifest(**values).save(fp32)
    with pytest.raises(TraplineError, match="its manifest letterboxes to"):
        verify(fp32, reference, PARAMS)


def test_a_lost_class_is_refused_even_where_the_mean_holds(data):
    truth = data[0].fully_labelled()
    perfect = truth.boxes.assign(box=truth.boxes.groupby("file").cumcount(), confidence=0.9, probability=1.0)
    first, second = truth.boxes["label"].value_counts().index[:2]
    own, original = (scoring(truth).of(truth, perfect[perfect["label"] != lost]) for lost in (first, second))
    (reason,) = losses(own, original, ExportParams())
    assert f"loses '{first}'" in reason


def test_over_a_point_of_the_supported_mean_is_refused(data):
    truth = data[0].fully_labelled()
    perfect = truth.boxes.assign(box=truth.boxes.groupby("file").cumcount(), confidence=0.9, probability=1.0)
    own, original = (scoring(truth).of(truth, each) for each in (perfect[perfect.index % 20 > 0], perfect))
    assert "map50_supported" in losses(own, original, ExportParams())[0]
    assert losses(original, own, ExportParams()) == []


def test_calibration_takes_training_images_of_each_camera_by_day_and_by_night(data):
    train = data[0].in_splits("train").images
    kinds = pd.MultiIndex.from_frame(train[["location", "night"]]).unique()
    chosen = calibration_images(data[0], len(kinds), seed=0)
    assert set(chosen["file"]) <= set(train["file"])
    assert set(zip(chosen["location"], chosen["night"], strict=True)) == set(kinds)
    assert chosen["night"].nunique() == 2
