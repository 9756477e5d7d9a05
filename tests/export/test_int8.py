"""The two forms of an INT8 graph: TensorRT's rules for one, and the same numbers from the other."""

import os
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import numpy_helper

from trapline.export.calibration import input_ranges
from trapline.export.graphs import write_graphs
from trapline.export.precisions import write_int8
from trapline.export.tensorrt_rules import tensorrt_objections
from trapline.inference import exported
from trapline.inference.onnx_runtime import OnnxRuntime
from trapline.models.manifest import Manifest
from trapline.models.yolov8 import shortlist
from trapline.models.yolov8.arm import Yolov8Arm

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 64, 64, 3), np.uint8)


def random_yolo():
    """Its features neither die out nor blow up."""
    torch.manual_seed(0)
    network = Yolov8Arm(scale="n", image_size=64).build(3)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.constant_(module.weight, 0.3)
    with torch.no_grad():
        network.train()(torch.from_numpy(PIXELS))
    return network.eval()


@pytest.fixture(scope="module")
def int8(tmp_path_factory):
    """Its ranges cut some values off."""
    network, fp32 = random_yolo(), tmp_path_factory.mktemp("export") / "fp32"
    facts = {"arm": "", "recipe": {}, "max_side": 64, "data_hash": "", "cameras": [], "runtime": "onnx"}
    Manifest(classes=list("abc"), inputs=network.inputs, **facts).save(fp32)
    (path,) = write_graphs(network, fp32)
    model = onnx.load(path)
    ranges = {layer: (low, high * 0.6) for layer, (low, high) in input_ranges(model, list(PIXELS[:, None])).items()}
    return write_int8(fp32, {"frame": model}, {"frame": ranges}, {})


def as_written(path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options).run(None, {"pixels": PIXELS[:1].astype(np.float32)})[0]


def test_a_shortlist_holds_the_whole_networks_boxes_for_its_surest_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(shortlist, "KEPT", 5)
    network, pixels = random_yolo(), PIXELS[:1]
    (path,) = write_graphs(network, tmp_path, quick=True)
    assert tensorrt_objections(path) == []
    short = np.concatenate(OnnxRuntime({"frame": path}, 1).run("frame", pixels), axis=2)[0]
    with torch.no_grad():
        whole = torch.cat(network(torch.from_numpy(pixels)), dim=2)[0].numpy()
    rows = np.abs(short[:, None] - whole).sum(axis=2).argmin(axis=1)
    np.testing.assert_allclose(short, whole[rows], atol=1e-5)
    assert rows[5:].tolist() == list(range(64, 84))
    assert rows[0] == whole[:64, 4:].sum(axis=1).argmax()
    assert any(row % 8 in (0, 7) or row // 8 in (0, 7) for row in rows[:5]), "no cell at the edge was tried"


@pytest.mark.parametrize("runtime", ["OpenVINO", "ONNX Runtime"])
def test_the_cpus_form_gives_the_numbers_of_tensorrts(int8, monkeypatch, runtime):
    monkeypatch.setattr(exported, "runtime_name", lambda _: runtime)
    signed, fp32 = as_written(int8 / "frame.onnx"), as_written(int8.with_name("fp32") / "frame.onnx")
    unsigned = exported.open_export(int8).run("frame", PIXELS[:1])[0]
    assert np.abs(unsigned - signed).mean() < 0.3 * np.abs(fp32 - signed).mean()


def test_every_convolution_but_the_first_reads_int8_and_tensorrt_takes_it(int8):
    model = onnx.load(int8 / "frame.onnx")
    onnx.checker.check_model(model, full_check=True)
    rounded = {node.output[0] for node in model.graph.node if node.op_type == "DequantizeLinear"}
    in_int8 = [set(node.input[:2]) <= rounded for node in model.graph.node if node.op_type == "Conv"]
    assert in_int8 == [False] + [True] * 62
    assert tensorrt_objections(int8 / "frame.onnx") == []


@pytest.mark.parametrize(
    ("ending", "value", "rule"),
    [
        ("output_0/zero", np.int8(3), "a zero point must be int8 0"),
        ("output_0/scale", np.float32(0), "a scale must be over 0"),
        ("output_0/scale", np.ones(16, np.float32), "an activation must have one scale"),
        ("weight/scale", np.float32(0.1), "a scale for each output channel"),
    ],
)
def test_each_broken_rule_is_named(int8, tmp_path, ending, value, rule):
    model = onnx.load(int8 / "frame.onnx")
    tensor = next(tensor for tensor in model.graph.initializer if tensor.name.endswith(ending))
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(value), tensor.name))
    onnx.save(model, tmp_path / "frame.onnx")
    (objection,) = tensorrt_objections(tmp_path / "frame.onnx")
    assert rule in objection


def test_stored_levels_and_a_dequantised_bias_are_named(int8, tmp_path):
    model = onnx.load(int8 / "frame.cpu.onnx")
    convolution = [node for node in model.graph.node if node.op_type == "Conv"][1]
    convolution.input[2] = convolution.input[1]
    onnx.save(model, tmp_path / "frame.onnx")
    objections = " ".join(tensorrt_objections(tmp_path / "frame.onnx"))
    assert "a DQ must follow a Q" in objections
    assert "a bias must stay float" in objections


_WATCHED = """
import sys
def refuse(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request"):
        print("network:", event)
        raise OSError(event)
sys.addaudithook(refuse)
import trapline
trapline.predict(*sys.argv[1:])
loaded = {name for name, module in sys.modules.items() if module}
print(sorted(loaded & {"openvino", "openvino_telemetry", "openvino.tools.ovc", "torch", "onnx"}))
"""


@pytest.mark.skipif(not exported.has_fast_int8(), reason="OpenVINO is used on x86 alone")
def test_predicting_in_openvino_loads_no_telemetry_or_torch_and_leaves_nothing_at_home(int8, sample, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    environment = {name: value for name, value in os.environ.items() if name != "CI"}  # It would keep OpenVINO quiet.
    environment |= dict.fromkeys(["HOME", "USERPROFILE", "LOCALAPPDATA"], str(home))
    command = [sys.executable, "-c", _WATCHED, next(sample.rglob("*.[jJ][pP][gG]")), tmp_path / "found.json", int8]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert done.stdout == "['openvino']\n"
    assert list(home.iterdir()) == []
