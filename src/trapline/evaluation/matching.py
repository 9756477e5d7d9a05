"""Which detection found which true box, by COCO's greedy rule, for all images at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY
from trapline.data.boxes import iou as box_iou
from trapline.data.catalog import Catalog
from trapline.data.detections import best_species, score

COCO_IOUS = tuple(round(0.5 + 0.05 * step, 2) for step in range(10))
MOST_PER_CLASS = 100
"""COCO counts no more than this many detections of one class in one image."""
ANYTHING = "anything"
"""The one class of class-agnostic scoring."""


@dataclass(frozen=True)
class Matches:
    """The detections that count, class by class and best first, and the true boxes."""

    classes: list[str]
    row: np.ndarray
    """Each detection's position in the table that it came from."""
    image: np.ndarray
    """Positions in `Catalog.images`."""
    label: np.ndarray
    """Positions in `classes`."""
    score: np.ndarray
    found: np.ndarray
    """IoU thresholds × detections: the position in `Catalog.boxes` of the box that it found, or -1."""
    box_image: np.ndarray
    box_label: np.ndarray

    @property
    def boxes_by_class(self) -> np.ndarray:
        return np.bincount(self.box_label, minlength=len(self.classes))


def match(truth: Catalog, detections: pd.DataFrame, ious: Sequence[float] = (0.5,), agnostic: bool = False) -> Matches:
    """Rows of other images, or of a class with no true box, are left out. `agnostic` ranks boxes by confidence."""
    classes = [ANYTHING] if agnostic else truth.classes
    row = np.arange(len(detections))
    if agnostic:
        row = best_species(detections.reset_index(drop=True)).index.to_numpy()
        detections = detections.iloc[row]
        label, box_label = np.zeros(len(row), int), np.zeros(len(truth.boxes), int)
    else:
        label, box_label = (positions(table["label"], classes) for table in (detections, truth.boxes))
    image, box_image = (positions(table["file"], truth.images["file"]) for table in (detections, truth.boxes))
    scores = (detections["confidence"] if agnostic else score(detections)).to_numpy(float)

    order = np.flatnonzero((image >= 0) & (label >= 0))
    order = order[np.lexsort((image[order], -scores[order], label[order]))]
    cell = image * len(classes) + label
    order = order[_rank_within(cell[order]) < MOST_PER_CLASS]
    pairs = overlapping_pairs(
        cell[order],
        detections[XYXY].to_numpy(float)[order],
        box_image * len(classes) + box_label,
        truth.boxes[XYXY].to_numpy(float),
        min(ious),
    )
    found = _claim_boxes(*pairs, cell[order], len(box_image), np.array(ious))
    return Matches(classes, row[order], image[order], label[order], scores[order], found, box_image, box_label)


def found_boxes(truth: Catalog, detections: pd.DataFrame, iou: float = 0.5, agnostic: bool = False) -> np.ndarray:
    """For each row of `detections`, the position in `truth.boxes` of the box that it found, or -1."""
    matches = match(truth, detections, (iou,), agnostic)
    found = np.full(len(detections), -1)
    found[matches.row] = matches.found[0]
    if agnostic and len(found):  # Every species row of a box shares the box's result.
        box = [detections[key].to_numpy() for key in ("file", "box")]
        return pd.Series(found).groupby(box).transform("max").to_numpy()
    return found


def hits(truth: Catalog, detections: pd.DataFrame, iou: float = 0.5, agnostic: bool = False) -> np.ndarray:
    """Whether each row of `detections` found a true box. A False is a false alarm only in a fully labelled image."""
    return found_boxes(truth, detections, iou, agnostic) >= 0


def positions(values: pd.Series, among: Sequence[str] | pd.Series) -> np.ndarray:
    """Where each value stands in `among`, or -1."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return pd.Index(among).get_indexer(distinct)[codes]


def in_images(table: pd.DataFrame, truth: Catalog) -> pd.DataFrame:
    """The rows of the images of `truth`. pandas' `isin` would loop over every file name in Python."""
    return table[positions(table["file"], truth.images["file"]) >= 0]


def overlapping_pairs(
    a_cell: np.ndarray, a_xyxy: np.ndarray, b_cell: np.ndarray, b_xyxy: np.ndarray, min_iou: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Positions in a, positions in b and IoU of the boxes that share a cell: by a, and for each a its best b last."""
    by_cell = np.argsort(b_cell, kind="stable")
    first = np.searchsorted(b_cell[by_cell], a_cell, "left")
    counts = np.searchsorted(b_cell[by_cell], a_cell, "right") - first
    a = np.repeat(np.arange(len(a_cell)), counts)
    b = by_cell[np.arange(len(a)) + np.repeat(first - (np.cumsum(counts) - counts), counts)]
    # Rounded, so that an overlap of exactly a half in pixels is still one in shares of the picture.
    overlap = box_iou(a_xyxy[a], b_xyxy[b]).round(10)
    near = np.flatnonzero(overlap >= min_iou)
    near = near[np.lexsort((b[near], overlap[near], a[near]))]
    return a[near], b[near], overlap[near]


def _claim_boxes(
    detection: np.ndarray, box: np.ndarray, overlap: np.ndarray, cell: np.ndarray, boxes: int, ious: np.ndarray
) -> np.ndarray:
    """In turn n, the nth best detection of every image and class takes the free box that it overlaps most."""
    found = np.full((len(ious), len(cell)), -1, np.int32)
    taken = np.zeros((len(ious), boxes), bool)
    claimants, claimant_of_pair = np.unique(detection, return_inverse=True)
    turns = _rank_within(cell[claimants])[claimant_of_pair]
    for turn in range(turns.max(initial=-1) + 1):
        pairs = np.flatnonzero(turns == turn)
        free = (overlap[pairs] >= ious[:, None]) & ~taken[:, box[pairs]]
        starts = np.flatnonzero(np.diff(detection[pairs], prepend=-1))
        best = np.maximum.reduceat(np.where(free, pairs, -1), starts, axis=1)
        level, winner = np.nonzero(best >= 0)[0], best[best >= 0]
        found[level, detection[winner]] = box[winner]
        taken[level, box[winner]] = True
    return found


def _rank_within(groups: np.ndarray) -> np.ndarray:
    return pd.Series(groups).groupby(groups, sort=False).cumcount().to_numpy()
