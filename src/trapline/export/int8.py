"""Writing INT8 into a graph as Q/DQ pairs, in two forms that give the same numbers.

TensorRT wants signed levels with a zero point of 0, float weights, and a pair directly before each layer.
A CPU multiplies unsigned levels. Adding 128, as runtimes do with a signed graph, would overflow its 16-bit sums, so
the CPU's form adds only as many levels as a tensor needs below zero. The steps between levels are the same.
"""

from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper, numpy_helper

from trapline.export.layers import Layer, drop_unused, scale_groups, weighted_layers
from trapline.models.levels import SAFE_TOP_WEIGHT, TOP_LEVEL, Grid

Ranges = Mapping[str, tuple[float, float]]
"""By a layer's name, the lowest and highest value to expect in its input. A layer with none stays in float."""


def quantised(model: onnx.ModelProto, ranges: Ranges, keep_float: Collection[str], for_cpu: bool) -> onnx.ModelProto:
    model = deepcopy(model)
    graph, writer = model.graph, _Writer(model.graph, for_cpu)
    at_source: dict[str, Grid] = {}
    plans: dict[str, tuple[Layer, Grid, bool]] = {}
    rounded = set(ranges).difference(keep_float)
    for group in scale_groups(graph, weighted_layers(graph)):
        if layers := [layer for layer in group.layers if layer.name in rounded]:
            grid, whole = Grid.covering([ranges[layer.name] for layer in layers]), len(layers) == len(group.layers)
            # Rounded where it is made, a tensor stays 8-bit on its way. A float layer must see it as it was.
            at_source |= dict.fromkeys(group.sources if whole else (), grid)
            for layer in layers:
                plans[layer.name] = layer, grid, whole and (for_cpu or layer.input in group.sources)

    for node in graph.node:
        if node.name in plans:
            layer, grid, already_rounded = plans[node.name]
            if not already_rounded:
                node.input[0] = writer.activation(layer.input, f"{layer.name}/input", grid)
            node.input[1] = writer.weight(layer, grid.top_weight)
        writer.nodes.append(node)
        for place, output in enumerate(node.output):
            if output in at_source:
                node.output[place] = f"{output}/float"
                writer.activation(node.output[place], output, at_source[output])
    del graph.node[:]
    graph.node.extend(writer.nodes)
    drop_unused(graph)
    return model


def _weight_steps(layer: Layer, top: int) -> np.ndarray:
    """One for each output channel. Weights that were trained onto coarser levels keep those, and so lose nothing."""
    others = tuple(axis for axis in range(layer.weight.ndim) if axis != layer.channel_axis)
    largest = np.maximum(np.abs(layer.weight).max(others, keepdims=True), 1e-8)
    coarse = layer.weight / largest * SAFE_TOP_WEIGHT
    on_levels = np.abs(coarse - np.round(coarse)).mean() < 1e-3
    return (largest / (SAFE_TOP_WEIGHT if on_levels else top)).astype(np.float32)


@dataclass
class _Writer:
    graph: onnx.GraphProto
    for_cpu: bool
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    _stored: set[str] = field(default_factory=set)

    def activation(self, given: str, result: str, grid: Grid) -> str:
        zero: np.generic = np.uint8(grid.levels_below_zero) if self.for_cpu else np.int8(0)
        scale = self._constant(f"{result}/scale", grid.step), self._constant(f"{result}/zero", zero)
        if self.for_cpu:  # An unsigned level could go higher than the signed one that it stands for.
            top = self._constant(f"{result}/top", np.float32(grid.step * TOP_LEVEL))
            given = self._node("Clip", [given, "", top], f"{result}/capped")
        levels = self._node("QuantizeLinear", [given, *scale], f"{result}/levels")
        return self._node("DequantizeLinear", [levels, *scale], result)

    def weight(self, layer: Layer, top: int) -> str:
        name, axis = f"{layer.name}/weight", layer.channel_axis
        steps = _weight_steps(layer, top)
        zeros = np.zeros(steps.size, np.int8)
        scale = self._constant(f"{name}/scale", steps.ravel()), self._constant(f"zeros/{steps.size}", zeros)
        if self.for_cpu:
            levels = self._constant(f"{name}/levels", np.round(layer.weight / steps).astype(np.int8))
        else:
            given = self._constant(f"{name}/float", layer.weight)
            levels = self._node("QuantizeLinear", [given, *scale], f"{name}/levels", axis)
        return self._node("DequantizeLinear", [levels, *scale], name, axis)

    def _constant(self, name: str, value: np.ndarray | np.generic) -> str:
        if name not in self._stored:
            self._stored.add(name)
            self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _node(self, operator: str, inputs: list[str], output: str, axis: int | None = None) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [output], f"{output}/{operator}", axis=axis))
        return output
