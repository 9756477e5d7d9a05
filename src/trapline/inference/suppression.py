"""Non-maximum suppression, at a cost that does not grow with a weak model's thousands of candidates."""

import cv2
import numpy as np

from trapline.data.boxes import area, nesting, xyxy_to_xywh

_INSIDE = 0.7
_AS_SURE = 0.9
"""A box with this share of the other's confidence is an animal of its own, such as a fawn before its mother."""


def distinct_rows(xyxy: np.ndarray, confidence: np.ndarray, max_iou: float, most: int) -> np.ndarray:
    """The boxes that no surer one overlaps by more than `max_iou`, the surest first."""
    order = np.argsort(-confidence, kind="stable")
    order, kept, count = order[area(xyxy[order]) > 0], np.empty(0, int), 2 * most
    # No box depends on a less sure one, so the rest need a look only while too few are kept.
    while len(order) and len(kept) < most:
        rows, order, count = np.concatenate([kept, order[:count]]), order[count:], 2 * count
        ranks = np.arange(len(rows), 0, -1, dtype=np.float32)
        kept = rows[cv2.dnn.NMSBoxes(xyxy_to_xywh(xyxy[rows].astype(float)), ranks, 0, max_iou)]  # type: ignore[arg-type]
    return kept[:most]


def whole_rows(xyxy: np.ndarray, confidence: np.ndarray, species: np.ndarray) -> np.ndarray:
    """Of boxes in falling confidence, all but those that nest with a far surer one of their species: a part of it."""
    nested = (nesting(xyxy[:, None], xyxy) > _INSIDE) & (species[:, None] == species)
    nested &= confidence[:, None] < _AS_SURE * confidence
    kept: list[int] = []
    for row in range(len(xyxy)):
        if not nested[row, kept].any():
            kept.append(row)
    return np.array(kept, int)
