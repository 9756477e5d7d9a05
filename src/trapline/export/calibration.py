"""Learning from training images what values each layer sees."""

from collections import defaultdict
from collections.abc import Iterable
from copy import deepcopy

import numpy as np
import onnx
import pandas as pd
from onnx import helper

from trapline.data.catalog import Catalog
from trapline.evaluation.sampling import spread
from trapline.export.int8 import Ranges
from trapline.export.layers import weighted_layers
from trapline.hardware import cores
from trapline.inference.detector import Detector, Runtime
from trapline.inference.onnx_runtime import OnnxRuntime
from trapline.models.levels import with_headroom
from trapline.progress import progress


def calibration_images(catalog: Catalog, most: int, seed: int) -> pd.DataFrame:
    """Training images from each camera's days and nights in turn. Those with something in them come first."""
    images = spread(catalog.in_splits("train").images, seed)
    images = images.sort_values("status", key=lambda status: status.isin(["empty", "unreviewed"]), kind="stable")
    turn = images.groupby(["location", "night"], dropna=False).cumcount()
    return images.loc[turn.sort_values(kind="stable").index[:most]]


def graph_inputs(detector: Detector, pictures: Iterable[np.ndarray]) -> dict[str, list[np.ndarray]]:
    """What each graph of a model is given when it looks at these pictures: frames, and the crops of its own boxes."""
    recorder = _Recorder(detector.runtime)
    for picture in pictures:
        Detector(detector.manifest, recorder).detect([picture])
    return dict(recorder.seen)


class _Recorder:
    batch_size = 1

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.seen: dict[str, list[np.ndarray]] = defaultdict(list)

    def run(self, graph: str, pixels: np.ndarray) -> list[np.ndarray]:
        self.seen[graph].append(pixels[:1])
        return self._runtime.run(graph, pixels)


def input_ranges(model: onnx.ModelProto, inputs: list[np.ndarray]) -> Ranges:
    probe, layers = deepcopy(model), weighted_layers(model.graph)
    del probe.graph.output[:]
    for layer in layers:
        for operator in ("ReduceMin", "ReduceMax"):
            name = f"{layer.name}/{operator}"
            probe.graph.node.append(helper.make_node(operator, [layer.input], [name]))
            probe.graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
    runtime = OnnxRuntime({"probe": probe.SerializeToString()}, cores())
    ends = np.array([[end.item() for end in runtime.run("probe", one)] for one in progress(inputs, "Calibrating")])
    lows, highs = ends[:, 0::2].min(axis=0), map(with_headroom, ends[:, 1::2].max(axis=0))
    return {layer.name: (float(low), float(high)) for layer, low, high in zip(layers, lows, highs, strict=True)}
