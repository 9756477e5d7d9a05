"""Following animals from frame to frame, and scoring the result by instances.

After "YOLOv7 for Mosquito Breeding Grounds Detection and Tracking". A table of sightings has a row for each box of
one video or burst: frame, label, x1, y1, x2, y2, and `track` once it is tracked.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY, iou

MEMORY_FRAMES = 45
MIN_IOU = 0.1
MAX_COSINE_DISTANCE = 1e-2
STILL_WITHIN = 0.25
"""An instance is still if it ends within this share of its own diagonal from where it began."""


def track(frames: np.ndarray, labels: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """Each box's track, from 0. A box continues the recent track of its class that it overlaps most, one to one."""
    tracks = np.full(len(frames), -1)
    latest = np.empty(0, int)  # Each open track's last box.
    order = np.argsort(frames, kind="stable")
    count = 0
    for rows in np.split(order, np.flatnonzero(np.diff(frames[order])) + 1) if len(order) else []:
        latest = latest[frames[rows[0]] - frames[latest] <= MEMORY_FRAMES]
        overlap = iou(xyxy[rows, None], xyxy[latest]) * (labels[rows, None] == labels[latest])
        while overlap.size and overlap.max() >= MIN_IOU:
            box, last = np.unravel_index(overlap.argmax(), overlap.shape)
            tracks[rows[box]], latest[last] = tracks[latest[last]], rows[box]
            overlap[box], overlap[:, last] = 0, 0
        new = rows[tracks[rows] < 0]
        tracks[new] = count + np.arange(len(new))
        count += len(new)
        latest = np.concatenate([latest, new])
    return tracks


def fleeting(tracks: np.ndarray, frames_looked_at: int) -> np.ndarray:
    """Time consistency: the boxes that no other frame confirms. Fewer than three frames can't contradict a box."""
    return (np.bincount(tracks)[tracks] == 1) & (frames_looked_at >= 3)


@dataclass(frozen=True)
class InstanceCounts:
    true_positives: int
    false_positives: int
    false_negatives: int


def match_instances(labelled: pd.DataFrame, predicted: pd.DataFrame, aspect: float = 1.0) -> InstanceCounts:
    """Match tracks one to one by the paper's four criteria. `aspect` is the picture's width over its height.

    The fourth compares directions, and an animal that stays put has none. So two still instances agree, and a still
    one agrees with a moving one only if their displacements differ by no more than a still one may move.
    """
    from scipy.optimize import linear_sum_assignment

    truth, found = _Instances(labelled, aspect), _Instances(predicted, aspect)
    same_class = truth.label[:, None] == found.label
    same_time = (np.abs(truth.frames[:, None] - found.frames) < MEMORY_FRAMES).all(axis=-1)
    same_place = (iou(truth.xyxy[:, None], found.xyxy) >= MIN_IOU).all(axis=-1)
    cosine = truth.shift @ found.shift.T / np.maximum(truth.distance[:, None] * found.distance, 1e-12)
    near = np.linalg.norm(truth.shift[:, None] - found.shift, axis=-1) <= truth.leeway[:, None]
    truth_still, found_still = (truth.distance <= truth.leeway)[:, None], found.distance <= found.leeway
    same_way = np.where(
        truth_still | found_still, (truth_still & found_still) | near, 1 - cosine <= MAX_COSINE_DISTANCE
    )
    agree = same_class & same_time & same_place & same_way
    matched = int(agree[linear_sum_assignment(agree, maximize=True)].sum())
    return InstanceCounts(matched, len(found.label) - matched, len(truth.label) - matched)


class _Instances:
    """Each track's first and last sighting."""

    def __init__(self, sightings: pd.DataFrame, aspect: float) -> None:
        tracks = sightings.sort_values("frame").groupby("track")
        ends = tracks.first(), tracks.last()
        self.label = ends[0]["label"].to_numpy(object)
        self.frames = np.stack([end["frame"].to_numpy(int) for end in ends], axis=1)
        self.xyxy = np.stack([end[XYXY].to_numpy(float) for end in ends], axis=1) * [aspect, 1, aspect, 1]
        self.shift = self.xyxy[:, 1, :2] - self.xyxy[:, 0, :2]  # Of the top left corner, as in the paper.
        self.distance = np.linalg.norm(self.shift, axis=1)
        self.leeway = STILL_WITHIN * np.linalg.norm(self.xyxy[..., 2:] - self.xyxy[..., :2], axis=-1).mean(axis=1)
