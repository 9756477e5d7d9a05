"""Finding in an ONNX graph the layers that have weights, and the tensors that must share a scale."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import numpy_helper

from trapline.models.levels import MIN_INPUTS, sharing_a_scale

_MOVES = frozenset({"Concat", "MaxPool", "Resize", "Slice", "Split"})
"""These only pick and place values, so they can work on 8-bit ones if all their tensors have one scale."""


@dataclass(frozen=True)
class Layer:
    name: str
    input: str
    weight: np.ndarray
    channel_axis: int


def weighted_layers(graph: onnx.GraphProto) -> list[Layer]:
    """The convolutions and matrix products that INT8 can speed up, in the order in which they run."""
    weights = {tensor.name: tensor for tensor in graph.initializer}
    layers = []
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in weights:  # The exporter stores equal weights once.
            weights[node.output[0]] = weights[node.input[0]]
        elif node.op_type in ("Conv", "MatMul") and node.input[1] in weights:
            weight = numpy_helper.to_array(weights[node.input[1]])
            groups = next((each.i for each in node.attribute if each.name == "group"), 1)
            if weight.ndim == (4 if node.op_type == "Conv" else 2) and weight.shape[1] * groups >= MIN_INPUTS:
                layers.append(Layer(node.name, node.input[0], weight, int(node.op_type == "MatMul")))
    return layers


def layers_made_from(graph: onnx.GraphProto, weights: list[np.ndarray]) -> list[str]:
    """The convolutions that have these weights, but for the scale that a folded batch norm gives each channel."""

    def directions(weight: np.ndarray) -> np.ndarray:
        rows = weight.reshape(len(weight), -1).astype(float)
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)

    def alike(a: np.ndarray, b: np.ndarray) -> bool:
        return a.shape == b.shape and np.median(np.abs((directions(a) * directions(b)).sum(axis=1))) > 1 - 1e-6

    return [layer.name for layer in weighted_layers(graph) if any(alike(layer.weight, each) for each in weights)]


@dataclass(frozen=True)
class Group:
    """Layers whose inputs are joined or cut from the same tensors, its `sources`."""

    layers: list[Layer]
    sources: set[str]


def scale_groups(graph: onnx.GraphProto, layers: list[Layer]) -> list[Group]:
    makers = {output: node for node in graph.node for output in node.output}

    def sources(tensor: str) -> set[str]:
        node = makers.get(tensor)
        if node is None or node.op_type not in _MOVES or any(b"linear" in each.s for each in node.attribute):
            return {tensor}
        moved = node.input if node.op_type == "Concat" else node.input[:1]
        return set().union(*map(sources, moved)) if all(each in makers for each in moved) else {tensor}

    by_name = {layer.name: layer for layer in layers}
    groups = sharing_a_scale({layer.name: sources(layer.input) for layer in layers})
    return [Group([by_name[name] for name in names], tensors) for names, tensors in groups]


def shorten_names(graph: onnx.GraphProto) -> None:
    """Number every tensor but the inputs and outputs. The exporter's names can be a tenth of a small INT8 file."""
    names = {"": ""} | {value.name: value.name for value in (*graph.input, *graph.output)}

    def short(name: str) -> str:
        return names.setdefault(name, str(len(names)))

    for tensor in graph.initializer:
        tensor.name = short(tensor.name)
    for node in graph.node:
        node.ClearField("name")
        node.input[:], node.output[:] = list(map(short, node.input)), list(map(short, node.output))
    del graph.value_info[:]


def drop_unused(graph: onnx.GraphProto) -> None:
    """Remove the nodes and weights that no output needs."""
    needed, nodes = {output.name for output in graph.output}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    weights = [tensor for tensor in graph.initializer if tensor.name in needed]
    del graph.node[:], graph.initializer[:]
    graph.node.extend(reversed(nodes))
    graph.initializer.extend(weights)
