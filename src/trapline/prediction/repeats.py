"""Telling a rock or a branch, boxed again and again, from an animal that rests in one place.

Place alone can't: a perch holds an owl every night. So a box is repeated only where the same place also looks the
same, over many sequences and more hours than an animal keeps one pose.
"""

import cv2
import numpy as np

from trapline.data.boxes import iou, to_px

LOOK_SIDE = 12
MIN_SEQUENCES = 10
MIN_SPAN = np.timedelta64(12, "h")
MIN_IOU = 0.8
MIN_LIKENESS = 0.9
SURER_BY = 0.3
"""A box this much more confident than the others in its place is taken for an animal in front of the rock."""


def look(picture: np.ndarray, xyxy_norm: np.ndarray) -> np.ndarray:
    """What a box holds, as a tiny grey picture."""
    left, top, right, bottom = to_px(xyxy_norm, picture).astype(int)
    left, top = min(left, picture.shape[1] - 1), min(top, picture.shape[0] - 1)
    step = max(1, min(right - left, bottom - top) // (4 * LOOK_SIDE))
    green = np.ascontiguousarray(picture[top : bottom + 1 : step, left : right + 1 : step, 1])
    return cv2.resize(green, (LOOK_SIDE, LOOK_SIDE), interpolation=cv2.INTER_AREA).ravel()


def repeated(
    xyxy_norm: np.ndarray, confidence: np.ndarray, looks: np.ndarray, sequences: np.ndarray, taken: np.ndarray
) -> np.ndarray:
    """Which of one camera's boxes show scenery."""
    marks, grouped = np.zeros(len(confidence), bool), np.zeros(len(confidence), bool)
    by_left = np.argsort(xyxy_norm[:, 0])
    lefts = xyxy_norm[by_left, 0]
    for leader in np.argsort(confidence, kind="stable"):
        if grouped[leader]:
            continue
        left, _, right, _ = xyxy_norm[leader]
        reach = (right - left) * (1 / MIN_IOU - 1)  # No box that starts further off can overlap enough.
        group = by_left[np.searchsorted(lefts, left - reach) : np.searchsorted(lefts, left + reach, "right")]
        group = group[iou(xyxy_norm[leader], xyxy_norm[group]) >= MIN_IOU]
        if len(group) < MIN_SEQUENCES:
            continue
        blocks = np.array_split(group, len(group) // 1000 + 1)  # A rock may be in every file of a season.
        group = group[np.concatenate([_likeness(looks[leader], looks[block]) for block in blocks]) >= MIN_LIKENESS]
        grouped[group] = True
        times = taken[group][~np.isnat(taken[group])]
        if len(np.unique(sequences[group])) >= MIN_SEQUENCES and len(times) and np.ptp(times) >= MIN_SPAN:
            marks[group] |= confidence[group] <= np.median(confidence[group]) + SURER_BY
    return marks


def _likeness(one: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Structural similarity's term for contrast and structure: a correlation that finds two plain patches alike."""
    noise = 7.65**2
    a, b = one - one.mean(), others - others.mean(axis=1, keepdims=True)
    return ((a * b).mean(axis=1) + noise / 2) / (a.std() * b.std(axis=1) + noise / 2)
