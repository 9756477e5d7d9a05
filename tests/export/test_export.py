"""An export is accepted by running it."""

import shutil

import onnx
import pytest
from onnx import TensorProto, helper

from trapline.data.catalog import VAL_SPLITS, Catalog
from trapline.data.pictures import Pictures
from trapline.export.params import ExportParams
from trapline.export.tensorrt_rules import tensorrt_objections
from trapline.export.verification import Reference, reference_images, verify
from trapline.files import read_json
from trapline.inference.agreement import agreement
from trapline.inference.catalogued import detect_images
from trapline.inference.detector import Detector
from trapline.models.manifest import Manifest
from trapline.registry.bundle import export_result, runnable
from trapline.stages import export as stage


@pytest.fixture(scope="module")
def reference(staged):
    detector, pictures = Detector.load(staged.path("model", "dinov2")), Pictures(staged.path("catalog"))
    truth = reference_images(Catalog.load(staged.path("splits")), 12, seed=0)
    return Reference(truth, pictures, detect_images(detector, pictures, truth.images, ""), detector.manifest.threshold)


def test_the_stage_records_an_export_that_agrees(staged):
    record = read_json(staged.path("export", "dinov2") / "export.json")
    assert record["status"] == "passed"
    assert record["precisions"]["fp32"]["agreement"] == 1


def test_it_is_judged_on_val_images_of_every_val_camera(staged, reference):
    val = Catalog.load(staged.path("splits")).in_splits(*VAL_SPLITS).fully_labelled()
    assert len(reference.truth.images) == 12
    assert set(reference.truth.images["file"]) <= set(val.images["file"])
    assert set(reference.truth.images["location"]) == set(val.images["location"])


@pytest.mark.parametrize("fault", ["classes in another order", "another crop"])
def test_an_export_whose_detections_differ_is_recorded_as_failed(staged, reference, tmp_path, fault):
    folder = shutil.copytree(staged.path("export", "dinov2") / "fp32", tmp_path / "fp32")
    values = Manifest.load(folder).model_dump()
    if fault == "another crop":
        values["inputs"]["crops"]["context"] *= 3
    else:
        values["classes"].append(values["classes"].pop(0))
    Manifest(**values).save(folder)
    result = verify(folder, reference, ExportParams())
    assert result["status"] == "failed"
    assert "of its detections are the original's" in result["reasons"][0]


def test_an_export_that_will_not_load_is_recorded_and_the_run_goes_on(staged, tmp_path, monkeypatch):
    monkeypatch.setattr(stage, "write_graphs", lambda network, folder: (folder / "frame.onnx").write_text("junk"))
    inputs = staged.path("catalog"), staged.path("splits"), staged.path("located"), staged.path("model", "dinov2")
    stage.export(ExportParams(max_images=1), 0, *inputs, tmp_path)
    assert export_result(tmp_path)["status"] == "failed"
    assert runnable(tmp_path) == tmp_path, "predict must not pick it"


def test_finding_nothing_is_not_agreement(reference):
    nothing = reference.detections[:0]
    assert agreement(reference.detections, nothing, 0.25) == 0
    assert agreement(nothing, reference.detections, 0.25) == 0
    assert agreement(nothing, nothing, 0.25) is None


def test_a_graph_that_tensorrt_would_reject_is_named(tmp_path):
    pixels = helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["batch", 3])
    graph = helper.make_graph([helper.make_node("Unique", ["pixels"], ["out"])], "g", [pixels], [])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]), tmp_path / "frame.onnx")
    operator, opset, shape = tensorrt_objections(tmp_path / "frame.onnx")
    assert ("Unique" in operator, "20" in opset, "fixed shape" in shape) == (True, True, True)
