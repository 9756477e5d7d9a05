"""INT8 in ONNX Runtime, which is what an ARM board has."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

from tests.device.exports import write_bundle
from trapline.export.calibration import input_ranges
from trapline.export.int8 import quantised
from trapline.inference import exported
from trapline.inference.integer_layers import with_integer_layers
from trapline.registry.bundle import runnable

_BLOCK = """
<ir_version: 8, opset_import: ["" : 16]>
block (float[1, 12, 12, 8] pixels) => (float[1, 8, 6, 6] out) {
    image = Transpose <perm = [0, 3, 1, 2]> (pixels)
    a = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (image, wa, ba)
    stem = Relu (a)
    b = Conv (stem, wb, bb)
    low = Constant <value = float {0}> ()
    high = Constant <value = float {6}> ()
    wide = Clip (b, low, high)
    c = Conv <group = 16, pads = [1, 1, 1, 1]> (wide, wc)
    d = Conv (c, wd, bd)
    sum = Add (d, stem)
    out = Conv <pads = [1, 1, 1, 1]> (sum, we)
}
"""
_WEIGHTS = {"a": (8, 8, 3, 3), "b": (16, 8, 1, 1), "c": (16, 1, 3, 3), "d": (8, 16, 1, 1), "e": (8, 8, 3, 3)}
PIXELS = np.random.default_rng(1).integers(0, 256, (1, 12, 12, 8)).astype(np.float32)


@pytest.fixture(scope="module")
def block(tmp_path_factory):
    """A MobileNet block in INT8, with a channel that is nothing but its bias."""
    model, rng = onnx.parser.parse_model(_BLOCK), np.random.default_rng(0)
    for name, shape in _WEIGHTS.items():
        weight, bias = rng.normal(0, 0.003 if name == "a" else 0.5, shape), rng.uniform(1, 2, shape[0])
        weight[0] = 0
        for kind, value in {"w": weight, **({"b": bias} if name in "abd" else {})}.items():
            model.graph.initializer.append(numpy_helper.from_array(value.astype(np.float32), kind + name))
    for node in model.graph.node:
        node.name = node.output[0]
    path = tmp_path_factory.mktemp("block") / "frame.cpu.onnx"
    onnx.save(quantised(model, input_ranges(model, [PIXELS.astype(np.uint8)]), (), for_cpu=True), path)
    return path


def run(graph, level, keep=""):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.optimized_model_filepath = level, str(keep)
    return onnxruntime.InferenceSession(graph, options).run(None, {"pixels": PIXELS})[0]


def test_the_layers_run_as_integer_kernels_and_give_the_graphs_own_numbers(block, tmp_path):
    levels, (graph, share) = onnxruntime.GraphOptimizationLevel, with_integer_layers(block)
    integer = run(graph, levels.ORT_ENABLE_EXTENDED, tmp_path / "run.onnx")
    kernels = Counter(node.op_type for node in onnx.load(tmp_path / "run.onnx").graph.node)
    assert (share, kernels["QLinearConv"], kernels["Conv"]) == (0.8, 3, 1)
    as_written = run(block.read_bytes(), levels.ORT_DISABLE_ALL)
    assert np.abs(integer - as_written).mean() < 0.003 * np.abs(as_written).mean()


def test_without_openvino_int8_is_taken_where_most_of_it_runs_in_integers(block, tmp_path, monkeypatch):
    monkeypatch.setattr(exported, "has_fast_int8", lambda: False)
    bundle = write_bundle(tmp_path)
    assert runnable(bundle).name == "fp32"
    (bundle / "int8" / block.name).write_bytes(block.read_bytes())
    assert runnable(bundle).name == "int8"
