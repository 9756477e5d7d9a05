"""Finding the strip where a camera prints its date and name."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from trapline.data.decoding import resize

PICTURES_NEEDED = 6
_ROWS, _COLUMNS = 400, 512
_DEEPEST = _ROWS // 5
_THINNEST = 3
_SAME_GREY = 8
_MIN_STEP = 0.5
_MIN_FILL = 0.25
_INK, _MIN_INK = 100, 0.003


@dataclass(frozen=True)
class Banner:
    """The depth of the strip at each edge, as a share of the picture's height; 0 where there is none."""

    top: float = 0.0
    bottom: float = 0.0

    @property
    def xyxy_norm(self) -> np.ndarray:
        return np.array([[0, 0, 1, self.top], [0, 1 - self.bottom, 1, 1]])


def find_banner(pictures: Sequence[np.ndarray]) -> Banner:
    """From one camera's pictures: rows at an edge that have print on a plain fill, and end in a straight line."""
    greys = np.stack([resize(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY), _ROWS, _COLUMNS) for each in pictures])
    top, bottom = (_depth(rows[:, :_DEEPEST].astype(int)) / _ROWS for rows in (greys, greys[:, ::-1]))
    return Banner(top, bottom)


def _depth(rows: np.ndarray) -> int:
    """Of pictures × rows × columns, the edge first."""
    fill = np.median(rows[:, 1:4], axis=(1, 2), keepdims=True)
    plain = (np.abs(rows - fill) <= _SAME_GREY).mean(axis=2)
    # The outermost row often has the ringing of the JPEG's edge.
    unbroken = np.cumprod(np.quantile(plain[:, 1:-2], 0.2, axis=0) >= _MIN_FILL)
    # A night sky can be as black as the banner, so the edge need show in only some of the pictures.
    step = np.quantile(plain[:, 1:-2] - plain[:, 3:], 0.8, axis=0) * unbroken
    edges = np.flatnonzero(step >= _MIN_STEP)
    if not len(edges) or edges[-1] < _THINNEST:
        return 0
    depth = int(edges[-1]) + 2
    ink = (np.abs(rows[:, : depth - 1] - fill) >= _INK).mean(axis=(1, 2))
    return depth if np.median(ink) >= _MIN_INK else 0
