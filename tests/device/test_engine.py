"""`trapline engine`, against the stand-in. The last test needs the real thing."""

import gc
import shutil
import sys

import numpy as np
import pytest

import trapline
from tests.device.exports import FOX, change_manifest, write_bundle, write_export
from tests.prediction.cards import MIDDLE, images, photo, species
from trapline.cli import main
from trapline.files import read_json
from trapline.inference import openvino_runtime
from trapline.inference.engines import can_run_engines
from trapline.inference.exported import has_fast_int8, open_export
from trapline.inference.onnx_runtime import OnnxRuntime


def predict(tmp_path, model, name="found.json"):
    for number in range(4):
        photo(tmp_path / "card" / f"{number}.jpg", np.roll(FOX, 8 * number, axis=1))
    trapline.predict(tmp_path / "card", tmp_path / name, model)
    assert species(tmp_path / name) == {f"{number}.jpg": ["fox"] for number in range(4)}
    for number, (_, image) in enumerate(sorted(images(tmp_path / name).items())):
        assert image["detections"][0]["xyxy"] == pytest.approx(MIDDLE + np.array([1, 0, 1, 0]) * number / 32, abs=0.02)
    return read_json(tmp_path / name)["info"]["detector_metadata"]["precision"]


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize("version", ["8.5.2.2", "10.3.0", "11.4.0.106"])
def test_it_builds_checks_and_records_an_engine_and_predict_runs_it(plug_in, tmp_path, version, precision):
    device, export = plug_in(version=version), write_export(tmp_path / "export", precision)
    built = trapline.engine(export)
    record = read_json(export / "engine" / "engine.json")
    assert (record["gpu"], record["capability"], record["tensorrt"]) == ("Orin", "8.7", version)
    assert (built.precision, built.agreement, built.latency_ms > 0) == (precision, 1, True)
    plain = sys.modules["tensorrt"].Runtime(sys.modules["tensorrt"].Logger(sys.modules["tensorrt"].Logger.ERROR))
    assert plain.deserialize_cuda_engine((export / "engine" / "frame.engine").read_bytes())
    runs = device.runs
    assert predict(tmp_path, export) == precision
    assert (device.builds, device.runs - runs) == (1, 4)


def test_a_model_that_is_dropped_gives_its_memory_back(plug_in, tmp_path):
    device = plug_in()
    trapline.engine(write_export(tmp_path / "export"))
    gc.collect()
    assert (device.runs > 0, device.memory) == (True, {})


@pytest.mark.parametrize("change", [{"name": "Xavier"}, {"version": "10.7.0"}, "cut", "record", "graphs"])
def test_an_engine_that_is_not_for_this_device_and_graph_is_rebuilt_once(plug_in, tmp_path, change):
    plug_in()
    trapline.engine(export := write_export(tmp_path / "export"))
    device = plug_in(**change if isinstance(change, dict) else {})
    if change == "graphs":
        shutil.copytree(write_export(tmp_path / "new", "fp16"), export, dirs_exist_ok=True)
    elif change in ("cut", "record"):
        path = export / "engine" / ("frame.engine" if change == "cut" else "engine.json")
        path.write_bytes(path.read_bytes()[:-9])
    predict(tmp_path, export)
    predict(tmp_path, export, "again.csv.json")
    record = read_json(export / "engine" / "engine.json")
    assert (device.builds, record["gpu"], record["tensorrt"]) == (1, device.name, device.version)


def overflowing(*precisions):
    return lambda precision, outputs: {
        name: value * np.float32(np.nan) if precision in precisions else value for name, value in outputs.items()
    }


def test_an_engine_that_finds_something_else_is_refused_and_the_old_one_stays(plug_in, tmp_path):
    device, export = plug_in(), write_export(tmp_path / "export")
    trapline.engine(export)
    record = read_json(export / "engine" / "engine.json")
    device.spoil = lambda _, outputs: outputs | {"boxes": outputs["boxes"] * np.float32(0.8)}
    with pytest.raises(trapline.TraplineError, match="repeats only 0% of its reference detections in TensorRT"):
        trapline.engine(export)
    assert read_json(export / "engine" / "engine.json") == record


def test_of_a_bundle_it_takes_the_lowest_precision_that_passes(plug_in, tmp_path, capsys):
    device, bundle = plug_in(), write_bundle(tmp_path / "export")
    device.spoil = overflowing("INT8")
    assert main(["engine", str(bundle)]) == 0
    assert capsys.readouterr().out.startswith("FP16 for Orin and TensorRT 10.3.0: 100%")
    assert [path.parent.name for path in bundle.glob("*/engine")] == ["fp16"]
    assert predict(tmp_path, bundle) == "fp16"


def test_predict_says_why_it_falls_back_to_the_cpu(plug_in, tmp_path, capsys, monkeypatch):
    device = plug_in()
    trapline.engine(export := write_export(tmp_path / "export"))
    device.is_full = True
    predict(tmp_path, export)
    assert "CUDA_ERROR_OUT_OF_MEMORY" in capsys.readouterr().err
    device.has_old_driver = True
    predict(tmp_path, export, "old driver.json")
    assert "can't start CUDA" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    predict(tmp_path, export, "without.json")
    assert "pip install tensorrt" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("no TensorRT", "pip install tensorrt"),
        ("8.2.1", "8.5 or newer"),
        ("references", "has no references/"),
        ("references/1.jpg", "incomplete or damaged"),
        ("frame.onnx", "is not the file that its references were made with"),
        ("weights", "holds no export"),
    ],
)
def test_what_is_missing_is_named(plug_in, tmp_path, capsys, monkeypatch, fault, message):
    plug_in(**{"version": fault} if fault[0] == "8" else {})
    export = write_export(tmp_path / "export")
    if fault == "no TensorRT":
        monkeypatch.setitem(sys.modules, "tensorrt", None)
    elif fault == "weights":
        change_manifest(export, runtime="torch")
    elif fault == "references":
        shutil.rmtree(export / fault)
    elif fault[0] != "8":
        (export / fault).write_bytes(b"junk")
    assert main(["engine", str(export)]) == 2
    assert message in capsys.readouterr().err
    assert not (export / "engine").exists()


def test_the_export_stage_builds_an_engine_where_it_can_and_ships_without_one(plug_in, trained, tmp_path):
    from trapline.export.params import ExportParams
    from trapline.stages.export import export

    device, results = plug_in(), []
    inputs = [*(trained.path(name) for name in ("catalog", "splits", "located")), trained.path("model", "dinov2")]
    for out in (tmp_path / "sound", tmp_path / "overflowing"):
        out.mkdir()
        export(ExportParams(max_images=3), 0, *inputs, out)
        result = read_json(out / "export.json")["precisions"]["fp32"]
        results.append((result["status"], result["engine"]["status"], sorted(p.name for p in out.rglob("*.engine"))))
        device.spoil = overflowing("FP32")
    assert results == [("passed", "passed", ["crop.engine", "frame.engine"]), ("passed", "failed", [])]


def wrong(run):
    return lambda *arguments: [output[..., ::-1] for output in run(*arguments)]


@pytest.mark.skipif(not has_fast_int8(), reason="OpenVINO is used on x86 alone")
def test_int8_runs_only_in_a_runtime_that_repeats_its_references(tmp_path, monkeypatch):
    bundle = write_bundle(tmp_path / "export")
    assert open_export(bundle / "int8").name == "OpenVINO"
    monkeypatch.setattr(openvino_runtime.OpenVinoRuntime, "run", wrong(openvino_runtime.OpenVinoRuntime.run))
    assert open_export(bundle / "int8").name == "ONNX Runtime"
    assert predict(tmp_path, bundle) == "int8"
    change_manifest(bundle / "int8", classes=["deer", "person", "fox"])
    assert predict(tmp_path, bundle, "exact.json") == "fp32"
    monkeypatch.setattr(OnnxRuntime, "run", wrong(OnnxRuntime.run))
    with pytest.raises(trapline.TraplineError, match="reference detections in ONNX Runtime"):
        predict(tmp_path, write_bundle(tmp_path / "other") / "int8", "never.json")


@pytest.mark.gpu
@pytest.mark.skipif(not can_run_engines(), reason="needs an NVIDIA GPU and TensorRT")
def test_real_tensorrt_builds_every_precision_of_a_trained_model(trained, tmp_path):
    from trapline.export.params import ExportParams
    from trapline.stages.export import export

    inputs = [trained.path(name) for name in ("catalog", "splits", "located")]
    export(ExportParams(precisions=["fp16", "int8"], max_drop=1), 0, *inputs, trained.path("model", "dinov2"), tmp_path)
    results = read_json(tmp_path / "export.json")["precisions"]
    assert {name: result["engine"]["reasons"] for name, result in results.items()} == {name: [] for name in results}
    summary = trapline.predict(trained.path("data"), tmp_path / "found.json", tmp_path)
    assert summary.species
