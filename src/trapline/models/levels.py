"""The rules by which INT8 rounds. The export writes them into a graph, and training imitates them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

TOP_LEVEL = 127
SAFE_TOP_WEIGHT = 64
"""The `top_weight` of an input that uses every level below zero, and so safe with any input."""
MIN_INPUTS = 8
"""A layer with fewer channels reads the pixels, and a matrix with fewer outputs decodes. Neither is rounded."""
HEADROOM = 1.2
"""Over the highest value seen. A detector's outliers are its animals, so cutting them off costs more than rounding."""
_RELU6_CAP = 6.0

Source = TypeVar("Source")


def with_headroom(highest: float) -> float:
    return highest if highest == _RELU6_CAP else highest * HEADROOM


@dataclass(frozen=True)
class Grid:
    """The levels of an activation."""

    step: np.float32
    levels_below_zero: int

    @classmethod
    def covering(cls, ranges: Iterable[tuple[float, float]]) -> "Grid":
        ends = list(ranges)
        low, high = np.min(ends), np.max(ends)
        step = max(high, -low, 1e-6) / TOP_LEVEL
        # One spare level, since a picture may go a little lower than any in the calibration did.
        return cls(np.float32(step), min(math.ceil(-low / step) + 1, TOP_LEVEL + 1) if low < 0 else 0)

    @property
    def top_weight(self) -> int:
        """A processor without VNNI adds two products in 16 bits, and says nothing if they overflow."""
        return min(TOP_LEVEL, np.iinfo(np.int16).max // (2 * (TOP_LEVEL + self.levels_below_zero)))


def sharing_a_scale(sources: Mapping[str, set[Source]]) -> list[tuple[list[str], set[Source]]]:
    """Groups of layers, each with the tensors that their inputs are joined or cut from."""
    groups: list[tuple[list[str], set[Source]]] = []
    for layer, tensors in sources.items():
        related = [group for group in groups if group[1] & tensors]
        joined = [name for names, _ in related for name in names] + [layer], tensors.union(*(of for _, of in related))
        groups = [group for group in groups if group not in related] + [joined]
    return groups
