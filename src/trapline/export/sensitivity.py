"""Finding the layers that suffer most from INT8."""

import numpy as np
import onnx

from trapline.export.int8 import Ranges, quantised
from trapline.hardware import cores
from trapline.inference.onnx_runtime import OnnxRuntime
from trapline.progress import progress

MOST_BLOCKS = 16
PICTURES = 8


def blocks_by_harm(model: onnx.ModelProto, ranges: Ranges, inputs: list[np.ndarray]) -> list[list[str]]:
    """Runs of neighbouring layers. The first is the one that, alone in INT8, changes the outputs most."""
    pixels = np.concatenate(inputs[:PICTURES])

    def outputs(graph: onnx.ModelProto) -> list[np.ndarray]:
        return OnnxRuntime({"trial": graph.SerializeToString()}, cores()).run("trial", pixels)

    def harm(block: list[str]) -> float:
        found = outputs(quantised(model, ranges, set(ranges) - set(block), for_cpu=True))
        return sum(np.mean((a - b) ** 2) / (a.var() + 1e-12) for a, b in zip(expected, found, strict=True))

    expected = outputs(model)
    blocks = [block.tolist() for block in np.array_split(list(ranges), min(MOST_BLOCKS, len(ranges)))]
    harms = [harm(block) for block in progress(blocks, "Finding sensitive layers", unit="block")]
    return [blocks[number] for number in np.argsort(harms)[::-1]]
