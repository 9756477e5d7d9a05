"""Finding the layers that suffer most from INT8."""

import numpy as np
import onnx

from trapline.export.int8 import Ranges, quantised
from trapline.hardware import cores
from trapline.inference.onnx_runtime import OnnxRuntime
from trapline.progress import progress

MOST_BLOCKS = 16
PICTURES = 8
SUREST = 10


def blocks_by_harm(model: onnx.ModelProto, ranges: Ranges, inputs: list[np.ndarray]) -> list[list[str]]:
    """Runs of neighbouring layers. The first is the one that, alone in INT8, changes the outputs most."""
    pixels = np.concatenate(inputs[:PICTURES])

    def outputs(graph: onnx.ModelProto) -> list[np.ndarray]:
        return OnnxRuntime({"trial": graph.SerializeToString()}, cores()).run("trial", pixels)

    def harm(block: list[str]) -> float:
        found = outputs(quantised(model, ranges, set(ranges) - set(block), for_cpu=True))
        return _distance(expected, found)

    expected = outputs(model)
    blocks = [block.tolist() for block in np.array_split(list(ranges), min(MOST_BLOCKS, len(ranges)))]
    harms = [harm(block) for block in progress(blocks, "Finding sensitive layers", unit="block")]
    return [blocks[number] for number in np.argsort(harms)[::-1]]


def _distance(expected: list[np.ndarray], found: list[np.ndarray]) -> float:
    """From each picture's surest candidates to the nearest that were found, which may come in another order."""
    count = expected[0].shape[1] if expected[0].ndim == 3 else 1  # A crop graph gives one box.

    def by_candidate(outputs: list[np.ndarray]) -> np.ndarray:
        scaled = (output / (np.abs(like).max() + 1e-12) for output, like in zip(outputs, expected, strict=True))
        return np.concatenate([output.reshape(len(output), count, -1) for output in scaled], axis=2)

    total = 0.0
    for ours, theirs in zip(by_candidate(expected), by_candidate(found), strict=True):
        surest = ours[np.argsort(-ours[:, 4:].sum(axis=1))[:SUREST]]
        total += np.square(surest[:, None] - theirs).sum(axis=2).min(axis=1).sum()
    return total
