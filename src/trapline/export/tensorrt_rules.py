"""What TensorRT's ONNX parser asks of a graph, checked with no GPU."""

from pathlib import Path

import onnx

MAX_OPSET = 17
# Those of onnx-tensorrt's operator table (docs/operators.md, release 8.4) that a detector has use for.
_OPERATORS = frozenset(
    "Abs Add And ArgMax Atan AveragePool BatchNormalization Cast Ceil Clip Concat Constant ConstantOfShape Conv "
    "ConvTranspose DepthToSpace DequantizeLinear Div Einsum Elu Equal Erf Exp Expand Flatten Floor Gather "
    "GatherElements GatherND Gemm GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual HardSigmoid Identity "
    "InstanceNormalization LeakyRelu Less LessOrEqual Log LogSoftmax MatMul Max MaxPool Min Mul Neg Not Or Pad Pow "
    "PRelu QuantizeLinear Range ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Relu Reshape Resize "
    "ScatterND Shape Sigmoid Slice Softmax Softplus SpaceToDepth Split Sqrt Squeeze Sub Sum Tanh Tile TopK Transpose "
    "Unsqueeze Where".split()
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
    return objections
