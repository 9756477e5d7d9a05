"""Species precision and recall by image and by event, and the average precision that sums them up."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from trapline.data.catalog import Catalog
from trapline.evaluation.matching import ANYTHING, Matches, positions
from trapline.evaluation.resampling import Estimate
from trapline.evaluation.scores import Grade, Scores
from trapline.evaluation.selection import reviewed
from trapline.evaluation.sightings import By, Sightings, units

RATE_UNITS: tuple[By, ...] = ("image", "event")
Trials = tuple[np.ndarray, np.ndarray]
"""The image of each thing that is counted, and whether it went right."""


@dataclass(frozen=True)
class TagScores(Scores):
    """Images, and sequences that were tagged as one, ranked by their best score for each species."""

    METRICS: ClassVar[dict[Grade, str]] = {
        "supported": "species_map_supported",
        "plain": "species_map",
        "tight": "species_map",
        "agnostic": "presence_ap",
    }
    COUNTS: ClassVar[str] = "labels"
    AP: ClassVar[str] = "AP"

    @staticmethod
    def scorable(truth: Catalog) -> Catalog:
        return reviewed(truth)

    @cached_property
    def sightings(self) -> Sightings:
        return Sightings(self.truth, self.detections)

    @cached_property
    def matches(self) -> Matches:
        return _ranked(self.sightings.table("label"), self.truth.species)

    @cached_property
    def agnostic_matches(self) -> Matches:
        return _ranked(self.sightings.table("label", agnostic=True), [ANYTHING])

    def chance(self, metric: str) -> float:
        """A ranking at random scores each class's share of the images."""
        matches, open_units = self._matches_of(metric), self.sightings.open_units("label")
        closed = len(np.unique(units(self.truth, "label"))) - len(open_units)
        also = np.bincount(matches.box_label[np.isin(matches.box_image, open_units)], minlength=len(matches.classes))
        return float((matches.boxes_by_class / (closed + also))[self._counted(metric)].mean())

    def trials(self, threshold: float, agnostic: bool = False) -> dict[str, Trials]:
        """What precision and recall by image and by event count, over all species together, and `species_accuracy`.

        That is whether an image's surest box, however weak, is named for a species that the image holds.
        """
        trials: dict[str, Trials] = {}
        for by in RATE_UNITS:
            trials |= _trials(self.sightings.table(by, agnostic), threshold, "agnostic_" * agnostic + by)
        if not agnostic:
            rows = self.sightings.verdicts("image").dropna(subset="label")
            trials["species_accuracy"] = rows["image"].to_numpy(), rows["right"].to_numpy()
        return trials

    def rates(self, threshold: float, agnostic: bool = False) -> dict[str, Estimate]:
        return self._shares(self.trials(threshold, agnostic))

    def rates_by_class(self, threshold: float) -> dict[str, dict[str, Estimate]]:
        figures: dict[str, dict[str, Estimate]] = {label: {} for label in self.truth.species}
        for by in RATE_UNITS:
            for label, rows in self.sightings.table(by).groupby("label"):
                if label in figures:
                    figures[str(label)] |= self._shares(_trials(rows, threshold, by))
        return figures

    def _shares(self, trials: dict[str, Trials]) -> dict[str, Estimate]:
        return {name: self.resampling.share(*each) for name, each in trials.items()}


def _trials(table: pd.DataFrame, threshold: float, name: str) -> dict[str, Trials]:
    image, true, certain = (table[column].to_numpy() for column in ("image", "true", "certain"))
    named = (table["confidence"] >= threshold).to_numpy()
    return {f"{name}_precision": (image[named], true[named]), f"{name}_recall": (image[certain], named[certain])}


def _ranked(table: pd.DataFrame, classes: list[str]) -> Matches:
    image, label = table["image"].to_numpy(), positions(table["label"], classes)
    true, scores = table["true"].to_numpy(), table["score"].to_numpy(float)
    order = np.flatnonzero((label >= 0) & ~np.isnan(scores))
    # Among equal scores the mistakes come first, so that the order of the files earns nothing.
    order = order[np.lexsort((true[order], -scores[order], label[order]))]
    found = np.where(true, np.cumsum(true) - 1, -1)[None, order]
    return Matches(classes, order, image[order], label[order], scores[order], found, image[true], label[true])
