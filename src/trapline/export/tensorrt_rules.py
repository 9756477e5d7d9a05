"""What TensorRT's ONNX parser asks of a graph, checked with no GPU."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

MAX_OPSET = 17
# Those of onnx-tensorrt's operator table (docs/operators.md, release 8.4) that a detector has use for, and
# last the three that its changelog adds for 8.5.
_OPERATORS = frozenset(
    "Abs Add And ArgMax Atan AveragePool BatchNormalization Cast Ceil Clip Concat Constant ConstantOfShape Conv "
    "ConvTranspose DepthToSpace DequantizeLinear Div Einsum Elu Equal Erf Exp Expand Flatten Floor Gather "
    "GatherElements GatherND Gemm GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual HardSigmoid Identity "
    "InstanceNormalization LeakyRelu Less LessOrEqual Log LogSoftmax MatMul Max MaxPool Min Mul Neg Not Or Pad Pow "
    "PRelu QuantizeLinear Range ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Relu Reshape Resize "
    "ScatterND Shape Sigmoid Slice Softmax Softplus SpaceToDepth Split Sqrt Squeeze Sub Sum Tanh Tile TopK Transpose "
    "Unsqueeze Where GridSample NonMaxSuppression RoiAlign".split()
)


def tensorrt_objections(path: Path) -> list[str]:
    model = onnx.load(path)
    objections = [
        f"{path.name} uses {operator}, which TensorRT 8.5 does not take"
        for operator in sorted({node.op_type for node in model.graph.node} - _OPERATORS)
    ]
    for opset in model.opset_import:
        if opset.domain not in ("", "ai.onnx") or opset.version > MAX_OPSET:
            objections.append(f"{path.name} needs opset {opset.domain or 'ai.onnx'} {opset.version}")
    for value in model.graph.input:
        tensor = value.type.tensor_type
        if tensor.elem_type != onnx.TensorProto.FLOAT or not all(side.dim_value for side in tensor.shape.dim):
            objections.append(f"{path.name}: the input '{value.name}' is not float32 of a fixed shape")
    return objections + [f"{path.name}: {objection}" for objection in _quantisation_objections(model.graph)]


def _quantisation_objections(graph: onnx.GraphProto) -> list[str]:
    """The rules of explicit quantisation that every version from 8.5 on shares. One example of each that is broken."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    makers = {output: node for node in graph.node for output in node.output}
    broken: dict[str, str] = {}

    def constant(name: str) -> np.ndarray | None:
        return numpy_helper.to_array(constants[name]) if name in constants else None

    def made_by(name: str, operator: str) -> onnx.NodeProto | None:
        return makers[name] if name in makers and makers[name].op_type == operator else None

    def need(holds: object, node: onnx.NodeProto, rule: str) -> None:
        if not holds:
            broken.setdefault(rule, node.name)

    for node in graph.node:
        if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            scale, zero = constant(node.input[1]), constant([*node.input, ""][2])
            need(scale is not None and np.all(np.isfinite(scale) & (scale > 0)), node, "a scale must be over 0")
            need(zero is not None and zero.dtype == np.int8 and not zero.any(), node, "a zero point must be int8 0")
            if node.op_type == "DequantizeLinear":
                need(made_by(node.input[0], "QuantizeLinear"), node, "a DQ must follow a Q, for weights too")
            elif node.input[0] not in constants:
                need(scale is None or scale.size == 1, node, "an activation must have one scale")
        elif node.op_type in ("Conv", "MatMul"):
            data, weight, bias = (made_by(name, "DequantizeLinear") for name in [*node.input, ""][:3])
            need(not bias, node, "a bias must stay float")
            if weight and (rounding := made_by(weight.input[0], "QuantizeLinear")) and rounding.input[0] in constants:
                axis, wanted = next((a.i for a in weight.attribute if a.name == "axis"), 1), int(node.op_type != "Conv")
                scale, channels = constant(weight.input[1]), constants[rounding.input[0]].dims[wanted]
                by_channel = scale is not None and scale.shape == (channels,) and axis == wanted
                need(by_channel, node, "weights must have a scale for each output channel")
                need(data, node, "a layer with INT8 weights must have an INT8 input")
    return [f"{rule} (at {where})" for rule, where in broken.items()]
