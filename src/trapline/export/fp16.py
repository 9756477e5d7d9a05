"""Writing FP16 into a graph. Its input and outputs stay float32, as does the decoding after the last weights."""

from copy import deepcopy

import onnx
from onnxruntime.transformers.float16 import DEFAULT_OP_BLOCK_LIST, convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from trapline.export.layers import weighted_layers

_NORMALISING = ["Pow", "ReduceMean", "Sqrt"]
"""A layer norm's squares pass 65,504."""


def halved(model: onnx.ModelProto) -> onnx.ModelProto:
    layers, decoding = {layer.name for layer in weighted_layers(model.graph)}, []
    needed: set[str] = set()
    for node in reversed(model.graph.node):
        if node.name in layers or needed.intersection(node.output):
            needed.update(node.input)
        else:
            decoding.append(node.name)
    blocked = {"op_block_list": [*DEFAULT_OP_BLOCK_LIST, *_NORMALISING], "node_block_list": decoding}
    half = convert_float_to_float16(deepcopy(model), keep_io_types=True, **blocked)
    OnnxModel.graph_topological_sort(half.graph, is_deterministic=True)
    return half
