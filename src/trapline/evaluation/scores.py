"""Average precision as COCO defines it, for the data and for every bootstrap draw in one pass."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from trapline.data.catalog import Catalog
from trapline.evaluation.matching import COCO_IOUS, Matches, match
from trapline.evaluation.resampling import Estimate, Resampling, divide

MIN_BOXES = 10
"""A class with fewer boxes in a split is left out of `map50_supported`."""
RECALLS = np.linspace(0, 1, 101)
SPECIES_METRICS = ("map50", "map50_95", "map50_supported")
AGNOSTIC_METRICS = ("agnostic_ap50", "agnostic_ap50_95")


@dataclass(frozen=True)
class AveragePrecision:
    """None is "not measured"."""

    map50: float | None
    map50_95: float | None
    map50_supported: float | None
    agnostic_ap50: float | None
    agnostic_ap50_95: float | None
    ap50_by_class: dict[str, float]
    boxes_by_class: dict[str, int]


def average_precision(truth: Catalog, detections: pd.DataFrame) -> AveragePrecision:
    """Over the fully labelled images of `truth`. Detections in any other image are ignored."""
    truth = truth.fully_labelled()
    scores = Scores(truth, detections, Resampling.none(truth.images))
    classes = scores.matches.classes
    return AveragePrecision(
        **{metric: scores.estimate(metric).value for metric in (*SPECIES_METRICS, *AGNOSTIC_METRICS)},
        ap50_by_class=dict(zip(classes, scores.ap50[:, 0].tolist(), strict=True)),
        boxes_by_class=dict(zip(classes, scores.matches.boxes_by_class.tolist(), strict=True)),
    )


@dataclass(frozen=True)
class Scores:
    """One table of detections against fully labelled images. Each figure is worked out when it is first asked for."""

    truth: Catalog
    detections: pd.DataFrame
    resampling: Resampling

    @cached_property
    def matches(self) -> Matches:
        return match(self.truth, self.detections, COCO_IOUS)

    @cached_property
    def agnostic_matches(self) -> Matches:
        return match(self.truth, self.detections, COCO_IOUS, agnostic=True)

    @cached_property
    def ap50(self) -> np.ndarray:
        """Classes × draws."""
        return class_ap(self.matches, self.resampling)

    @property
    def supported(self) -> np.ndarray:
        return self.matches.boxes_by_class >= MIN_BOXES

    def draws(self, metric: str) -> np.ndarray:
        if metric in ("map50", "map50_supported"):
            return mean_ap(self.ap50 if metric == "map50" else self.ap50[self.supported])
        matches = self.agnostic_matches if metric in AGNOSTIC_METRICS else self.matches
        levels = {"map50_95": len(COCO_IOUS), "agnostic_ap50_95": len(COCO_IOUS), "agnostic_ap50": 1}[metric]
        return mean_ap(np.concatenate([class_ap(matches, self.resampling, level) for level in range(levels)]))

    def boxes(self, metric: str) -> int:
        """The true boxes behind a figure."""
        if metric == "map50_supported":
            return int(self.matches.boxes_by_class[self.supported].sum())
        return len(self.truth.boxes)

    def estimate(self, metric: str) -> Estimate:
        return self.resampling.score(self.draws(metric), self.boxes(metric))


def class_ap(matches: Matches, resampling: Resampling, level: int = 0) -> np.ndarray:
    """Classes × draws, at one of the matches' IoU thresholds. NaN where a draw has no box of the class."""
    boxes = resampling.totals(matches.box_image, matches.box_label, len(matches.classes))
    ap = np.zeros_like(boxes)
    for label, count in enumerate(boxes):
        recall, precision = _curve(matches, resampling, label, level, count)
        # How many of RECALLS each recall reaches: as `searchsorted` would say, at a fraction of its cost.
        nearest = (recall * (len(RECALLS) - 1) + 0.5).astype(np.intp)
        reached = nearest + (RECALLS[nearest] <= recall)
        ap[label] = np.einsum("hd,hd->d", precision, np.diff(reached, axis=0, prepend=0)) / len(RECALLS)
    return np.where(boxes > 0, ap, np.nan)


def mean_ap(ap: np.ndarray) -> np.ndarray:
    """For each draw, the mean over the classes that it has."""
    return divide(np.nansum(ap, axis=0), np.sum(~np.isnan(ap), axis=0))


def precision_at_recalls(truth: Catalog, matches: Matches) -> dict[str, list[float]]:
    """Each class's precision-recall curve at `RECALLS`, whose mean is its AP50."""
    curves, whole = {}, Resampling.none(truth.images)
    for label, (name, count) in enumerate(zip(matches.classes, matches.boxes_by_class, strict=True)):
        if count:
            recall, precision = _curve(matches, whole, label, 0, np.array([count]))
            curves[name] = np.append(precision, 0)[np.searchsorted(recall[:, 0], RECALLS)].round(4).tolist()
    return curves


def _curve(
    matches: Matches, resampling: Resampling, label: int, level: int, boxes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Recall, and the best precision from there on, at each hit of one class: hits × draws.

    Only hits can be corners of the curve, so the false alarms between two hits are summed before any draw sees them.
    """
    rows = slice(*np.searchsorted(matches.label, [label, label + 1]))
    image, hit = matches.image[rows], matches.found[level, rows] >= 0
    hits = int(hit.sum())
    hits_before: np.ndarray = np.cumsum(hit) - hit
    counted = hits_before < hits
    seen = resampling.totals(image[counted], hits_before[counted], hits).cumsum(axis=0)
    found = resampling.weights[resampling.group[image[hit]]].cumsum(axis=0)
    precision = found / np.maximum(seen, 1)
    return found / np.maximum(boxes, 1), np.maximum.accumulate(precision[::-1], axis=0)[::-1]
