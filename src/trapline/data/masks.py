"""An animal's mask, kept beside its box as a short text: a small bitmap that is stretched over the box.

So a mask follows its box through every change of scale, and costs the catalog about a hundred bytes.
"""

import base64
import math
import zlib
from typing import Any

import cv2
import numpy as np
import pandas as pd

from trapline.data.boxes import xyxy_to_xywh

MASK = "mask"
"""The column of `Catalog.boxes`. It is there only if the data has masks."""
SIDE = 64
"""Over twice the 28 cells that Mask R-CNN predicts."""
_FRACTION_BITS = 4
_MOST_CORNERS = 2048
"""Of a polygon. More add nothing to so small a bitmap, and filling takes time by their square."""
_LONGEST_RUN_BITS = 60
_SAME_PLACE = np.eye(2, 3)


def encode(cells: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(np.packbits(cells).tobytes())).decode()


def decode(mask: str) -> np.ndarray:
    return np.unpackbits(np.frombuffer(zlib.decompress(base64.b64decode(mask)), np.uint8)).reshape(SIDE, SIDE)


_CENTRES = (np.arange(SIDE) + 0.5) / SIDE
ELLIPSE = encode(np.hypot(_CENTRES - 0.5, _CENTRES[:, None] - 0.5) <= 0.5)


def masks_of(boxes: pd.DataFrame) -> list[str | None]:
    """One for each row; none at all if the table has no such column."""
    return [mask if isinstance(mask, str) else None for mask in boxes.get(MASK, ())]


def from_coco(segmentation: Any, xyxy_px: np.ndarray) -> str | None:
    """Polygons or run lengths, cut to their box. None if it can't be read or covers nothing: the box is still good."""
    if not segmentation or not (np.isfinite(xyxy_px).all() and (xyxy_px[2:] > xyxy_px[:2]).all()):
        return None
    xywh_px = xyxy_to_xywh(xyxy_px)
    try:
        cells = (_from_runs if isinstance(segmentation, dict) else _from_polygons)(segmentation, xywh_px)
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    return encode(cells) if cells.any() else None


def _from_polygons(polygons: list[Any], xywh_px: np.ndarray) -> np.ndarray:
    # Drawn larger and then shrunk, because OpenCV fills the cells that an edge only touches.
    fine = np.zeros((4 * SIDE, 4 * SIDE), np.uint8)
    for polygon in polygons:
        shares = (np.asarray_chkfinite(polygon, float).reshape(-1, 2) - xywh_px[:2]) / xywh_px[2:]
        corners = (np.clip(shares, -10, 10) * len(fine) - 0.5) * 2**_FRACTION_BITS
        if len(corners) > 2:
            corners = corners[:: math.ceil(len(corners) / _MOST_CORNERS)]
            cv2.fillPoly(fine, [corners.round().astype(np.int32)], 255, shift=_FRACTION_BITS)
    return cv2.resize(fine, (SIDE, SIDE), interpolation=cv2.INTER_AREA) > 127


def _from_runs(runs: dict[str, Any], xywh_px: np.ndarray) -> np.ndarray:
    """Runs go down the columns, and start with background."""
    (height, width), counts = runs["size"], runs["counts"]
    ends = np.cumsum(np.array(_unpacked(counts) if isinstance(counts, str) else counts, np.int64))
    x, y = np.floor(xywh_px[:2, None] + xywh_px[2:, None] * _CENTRES)
    inside = (x >= 0) & (x < width) & ((y >= 0) & (y < height))[:, None]
    return inside & (np.searchsorted(ends, x * height + y[:, None], side="right") % 2 == 1)


def _unpacked(text: str) -> list[int]:
    """Signed numbers of five bits a character. From the fourth on, each is the change since the last but one."""
    counts: list[int] = []
    number = bits = 0
    for code in (ord(character) - ord("0") for character in text):
        number, bits = number + (code % 32 << bits), bits + 5
        if bits > _LONGEST_RUN_BITS:
            raise OverflowError
        if code < 32:
            signed = number - (1 << bits) if code >= 16 else number
            counts.append(signed + counts[-2] if len(counts) > 2 else signed)
            number = bits = 0
    return counts


def turned_upright(mask: str, mirror_x: bool, mirror_y: bool) -> str:
    """Of a picture that EXIF says to transpose, and then to mirror."""
    return encode(decode(mask).T[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1])


def reframed(mask: str, xyxy: np.ndarray, new_xyxy: np.ndarray, matrix: np.ndarray = _SAME_PLACE) -> str:
    """The mask over another box, in a picture that the affine `matrix` has moved."""
    to_cells = np.linalg.inv(_placing(new_xyxy)) @ np.vstack([matrix, [0, 0, 1]]) @ _placing(xyxy)
    return encode(_warped(mask, to_cells, (SIDE, SIDE)))


def pasted(mask: str, xyxy_px: np.ndarray, size_hw: tuple[int, int]) -> np.ndarray:
    """As a bitmap of the whole picture."""
    return _warped(mask, _placing(xyxy_px), size_hw)


def _placing(xyxy: np.ndarray) -> np.ndarray:
    """From the bitmap's cells to the box."""
    (left, top), (width, height) = xyxy[:2], xyxy[2:] - xyxy[:2]
    return np.array([[width / SIDE, 0, left], [0, height / SIDE, top], [0, 0, 1]], float)


def _warped(mask: str, matrix: np.ndarray, size_hw: tuple[int, int]) -> np.ndarray:
    return cv2.warpAffine(decode(mask) * 255, between_centres(matrix), size_hw[::-1]) > 127


def between_centres(matrix: np.ndarray) -> np.ndarray:
    """An affine map of pixels' corners, for OpenCV, which counts from a pixel's centre."""
    linear = matrix[:2, :2]
    return np.column_stack([linear, matrix[:2, 2] + linear.sum(axis=1) / 2 - 0.5])
