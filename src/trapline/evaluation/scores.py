"""Average precision as COCO defines it, for the data and for every bootstrap draw in one pass."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, TypeVar

import numpy as np
import pandas as pd

from trapline.data.catalog import Catalog
from trapline.evaluation.matching import COCO_IOUS, Matches, in_images, match
from trapline.evaluation.resampling import RESAMPLES, Estimate, Resampling, divide

MIN_BOXES = 10
"""A class with fewer boxes in a split is left out of `map50_supported`."""
NOTICEABLE = 0.1
"""A class that loses less AP than this has not collapsed, however little it had."""
RECALLS = np.linspace(0, 1, 101)
SPECIES_METRICS = ("map50", "map50_95", "map50_supported")
AGNOSTIC_METRICS = ("agnostic_ap50", "agnostic_ap50_95")
Grade = Literal["supported", "plain", "tight", "agnostic"]
_Kind = TypeVar("_Kind", bound="Scores")
_CELLS = 4_000_000
"""Hits × draws that are held in memory at once."""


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
    scores = Scores.of(truth, detections)
    classes = scores.matches.classes
    return AveragePrecision(
        **{metric: scores.estimate(metric).value for metric in (*SPECIES_METRICS, *AGNOSTIC_METRICS)},
        ap50_by_class=dict(zip(classes, scores.ap[:, 0].tolist(), strict=True)),
        boxes_by_class=dict(zip(classes, scores.matches.boxes_by_class.tolist(), strict=True)),
    )


@dataclass(frozen=True)
class Scores:
    """One table of detections against fully labelled images. Each figure is worked out when it is first asked for."""

    truth: Catalog
    detections: pd.DataFrame
    resampling: Resampling

    METRICS: ClassVar[dict[Grade, str]] = {
        "supported": "map50_supported",
        "plain": "map50",
        "tight": "map50_95",
        "agnostic": "agnostic_ap50",
    }
    COUNTS: ClassVar[str] = "boxes"
    AP: ClassVar[str] = "AP50"

    @classmethod
    def of(
        cls: type[_Kind], truth: Catalog, detections: pd.DataFrame, seed: int | None = None, resamples: int = RESAMPLES
    ) -> _Kind:
        """On the images of `truth` that can be scored. With no seed there are no intervals."""
        truth = cls.scorable(truth)
        resampling = Resampling.none(truth.images) if seed is None else Resampling.of(truth.images, seed, resamples)
        return cls(truth, in_images(detections, truth), resampling)

    @staticmethod
    def scorable(truth: Catalog) -> Catalog:
        return truth.fully_labelled()

    @cached_property
    def matches(self) -> Matches:
        return match(self.truth, self.detections, COCO_IOUS)

    @cached_property
    def agnostic_matches(self) -> Matches:
        return match(self.truth, self.detections, COCO_IOUS, agnostic=True)

    @cached_property
    def ap(self) -> np.ndarray:
        """Classes × draws, at IoU 0.5."""
        return class_ap(self.matches, self.resampling)

    @property
    def supported(self) -> np.ndarray:
        return self.matches.boxes_by_class >= MIN_BOXES

    @property
    def headline(self) -> str:
        """The figure that decides: the mean over supported classes, or over all where none is."""
        return self.METRICS["supported" if self.supported.any() else "plain"]

    def by_class(self) -> dict[str, tuple[float, int]]:
        """Each class's average precision, and the count behind it."""
        figures = zip(self.ap[:, 0].tolist(), self.matches.boxes_by_class.tolist(), strict=True)
        return dict(zip(self.matches.classes, figures, strict=True))

    def collapsed(self, before: "Scores", max_loss: float) -> dict[str, tuple[float, float, int]]:
        """The supported classes that have lost more than that share of their AP: what it was, is, and its count."""
        now = self.by_class()
        return {
            label: (was, now[label][0], count)
            for label, (was, count) in before.by_class().items()
            if count >= MIN_BOXES and was - now[label][0] > max(max_loss * was, NOTICEABLE)
        }

    def chance(self, metric: str) -> float:
        """What a model scores that knows nothing."""
        return 0.0

    def draws(self, metric: str) -> np.ndarray:
        if metric in (self.METRICS["plain"], self.METRICS["supported"]):
            return mean_ap(self.ap[self._counted(metric)])
        matches = self._matches_of(metric)
        levels = 1 if metric == self.METRICS["agnostic"] else len(matches.found)
        return mean_ap(np.concatenate([class_ap(matches, self.resampling, level) for level in range(levels)]))

    def count(self, metric: str) -> int:
        """The labels behind a figure."""
        return int(self._matches_of(metric).boxes_by_class[self._counted(metric)].sum())

    def estimate(self, metric: str) -> Estimate:
        return self.resampling.score(self.draws(metric), self.count(metric))

    def _matches_of(self, metric: str) -> Matches:
        return self.agnostic_matches if metric in (*AGNOSTIC_METRICS, self.METRICS["agnostic"]) else self.matches

    def _counted(self, metric: str) -> np.ndarray | slice:
        return self.supported if metric == self.METRICS["supported"] else slice(None)


def class_ap(matches: Matches, resampling: Resampling, level: int = 0) -> np.ndarray:
    """Classes × draws, at one of the matches' IoU thresholds. NaN where a draw has no box of the class."""
    step = max(1, _CELLS // matches.boxes_by_class.max(initial=1))
    parts = (replace(resampling, weights=resampling.weights[:, n : n + step]) for n in range(0, resampling.draws, step))
    return np.hstack([_class_ap(matches, part, level) for part in parts])


def _class_ap(matches: Matches, resampling: Resampling, level: int) -> np.ndarray:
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
