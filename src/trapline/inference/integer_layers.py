"""Rewriting an INT8 export's CPU form into the operators for which ONNX Runtime has integer kernels, on ARM too.

Left as Q/DQ pairs, each convolution would run in float, since a cap stands between it and its rounding.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

_MOST_BIAS = 2**30


def with_integer_layers(path: Path) -> tuple[bytes, float]:
    """The graph, and the share of its convolutions that now multiply integers."""
    model = onnx.load(path)
    graph, rewriter = model.graph, _Rewriter(model.graph)
    convolutions = [node for node in graph.node if node.op_type == "Conv"]
    rewritten = sum(rewriter.rewrite(node) for node in convolutions)
    nodes = [new for node in graph.node for new in rewriter.replacements.get(node.output[0], [node])]
    read = {name for node in nodes for name in node.input} | {output.name for output in graph.output}
    nodes = [node for node in nodes if read.intersection(node.output)]
    del graph.node[:]
    graph.node.extend(nodes)
    return model.SerializeToString(), rewritten / max(len(convolutions), 1)


class _Rewriter:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.replacements: dict[str, list[NodeProto]] = {}
        """By the first output of the node that they replace."""
        self._graph, self._stored = graph, {tensor.name: tensor for tensor in graph.initializer}
        self._makers = {output: node for node in graph.node for output in node.output}
        self._readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in graph.node:
            for name in node.input:
                self._readers[name].append(node)
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self._stored[node.output[0]] = node.attribute[0].t
            elif node.op_type == "Identity" and node.input[0] in self._stored:
                self._stored[node.output[0]] = self._stored[node.input[0]]
        for output in graph.output:
            self._readers[output.name].append(NodeProto())

    def rewrite(self, conv: NodeProto) -> bool:
        data, weight = (self._makers.get(name, NodeProto()) for name in conv.input[:2])
        if {data.op_type, weight.op_type} != {"DequantizeLinear"} or not self._are_stored(
            *conv.input[2:], *weight.input
        ):
            return False
        levels, steps, data_step = (
            self._value(weight.input[0]),
            self._value(weight.input[1]),
            self._value(data.input[1]),
        )
        bias = self._value(conv.input[2]) if any(conv.input[2:]) else np.zeros(len(levels), np.float32)
        # A channel whose weights are next to nothing has so fine a step that its bias would not fit in 32 bits.
        wider = np.maximum(steps, np.abs(bias) / data_step / _MOST_BIAS).astype(np.float32)
        levels = np.round(levels.T * (steps / wider)).T.astype(np.int8)
        name, settings = conv.output[0], {each.name: helper.get_attribute_value(each) for each in conv.attribute}
        chain = self._up_to_rounding(conv)
        if chain:
            *caps, rounding = chain
            weights = self._store(f"{name}/levels", levels), self._store(f"{name}/steps", wider), weight.input[2]
            whole_bias = self._store(f"{name}/bias", np.round(bias / (data_step * wider)).astype(np.int32))
            inputs = [*data.input, *weights, *rounding.input[1:], whole_bias]
            self.replacements |= {node.output[0]: [] for node in (conv, *caps)}
            self.replacements[rounding.output[0]] = [
                helper.make_node("QLinearConv", inputs, [f"{name}/uncapped"], **settings),
                helper.make_node("Clip", [f"{name}/uncapped", *self._bounds(name, caps, rounding)], rounding.output),
            ]
            return True
        is_plain = settings.get("group", 1) == 1 and not any(settings.get("pads", []))
        if levels.shape[2:] != (1, 1) or not is_plain or max(settings.get("strides", [1])) > 1:
            return False
        # One that feeds a sum or a smooth activation must give floats, which only a matrix product does.
        stages = [
            ("Transpose", [], {"perm": [0, 2, 3, 1]}),
            ("MatMulInteger", [self._store(f"{name}/levels", levels[:, :, 0, 0].T), data.input[2]], {}),
            ("Cast", [], {"to": onnx.TensorProto.FLOAT}),
            ("Mul", [self._store(f"{name}/steps", data_step * wider)], {}),
            ("Add", [self._store(f"{name}/bias", bias)], {}),
            ("Transpose", [], {"perm": [0, 3, 1, 2]}),
        ]
        names = [data.input[0], *(f"{name}/{operator}" for operator, *_ in stages[:-1]), name]
        self.replacements[name] = [
            helper.make_node(operator, [names[number], *others], [names[number + 1]], **attributes)  # type: ignore[arg-type]
            for number, (operator, others, attributes) in enumerate(stages)
        ]
        return True

    def _up_to_rounding(self, node: NodeProto) -> list[NodeProto]:
        """The caps after a node and then its QuantizeLinear, where nothing else reads what lies between."""
        chain: list[NodeProto] = []
        while len(readers := self._readers[node.output[0]]) == 1:
            chain.append(node := readers[0])
            if node.op_type == "QuantizeLinear":
                return chain
            if node.op_type not in ("Relu", "Clip") or not self._are_stored(*node.input[1:]):
                break
        return []

    def _bounds(self, name: str, caps: list[NodeProto], rounding: NodeProto) -> list[str]:
        """Rounding keeps the order of values, so capping after it gives the same levels as capping before."""
        bounds = np.array([-np.inf, np.inf])
        for cap in caps:
            low, high = (self._value(each) if each else None for each in [*cap.input, "", ""][1:3])
            floor = 0 if cap.op_type == "Relu" else -np.inf
            bounds = bounds.clip(floor if low is None else low, np.inf if high is None else high)
        step, zero = map(self._value, rounding.input[1:])
        levels = (np.round(bounds / step) + zero).clip(0, 255).astype(np.uint8)
        return [self._store(f"{name}/{end}", level) for end, level in zip(("low", "high"), levels, strict=True)]

    def _are_stored(self, *names: str) -> bool:
        return all(name in self._stored for name in names if name)

    def _value(self, name: str) -> np.ndarray:
        return numpy_helper.to_array(self._stored[name])

    def _store(self, name: str, value: np.ndarray) -> str:
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name := f"{name}/integer"))
        return name
