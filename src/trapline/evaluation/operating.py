"""What a user meets at one confidence threshold: right and wrong boxes, missed images, flagged empties."""

from collections import Counter
from collections.abc import Sequence
from decimal import ROUND_FLOOR, Context
from typing import Any

import numpy as np
import pandas as pd

from trapline.data.catalog import Catalog
from trapline.data.detections import UNKNOWN, best_species
from trapline.data.labels import category
from trapline.evaluation.matching import found_boxes, hits, positions
from trapline.evaluation.resampling import Estimate, Resampling, divide
from trapline.evaluation.sightings import units

CALIBRATION_BINS = 10
Trials = tuple[np.ndarray, np.ndarray]
"""The image that each item is in, and whether the item counts towards a share."""


def shown_boxes(truth: Catalog, detections: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """The boxes above the threshold in the images of `truth`, each named for its likeliest species alone.

    `found` is the row of `truth.boxes` that it lies on, whatever the species, or -1; `truth` is that box's label.
    """
    boxes = best_species(detections[detections["confidence"] >= threshold])
    boxes = boxes.assign(image=positions(boxes["file"], truth.images["file"])).query("image >= 0")
    found = found_boxes(truth, boxes, agnostic=True)
    return boxes.assign(found=found, truth=truth.boxes["label"].reset_index(drop=True).reindex(found).to_numpy())


def box_rates(truth: Catalog, shown: pd.DataFrame, resampling: Resampling, agnostic: bool) -> tuple[Estimate, Estimate]:
    """Precision and recall. A box of unknown species claims none, so it costs recall alone."""
    claims, animals = _box_trials(truth, shown, agnostic)
    return resampling.share(*claims), resampling.share(*animals)


def accuracy_trials(truth: Catalog, shown: pd.DataFrame) -> Trials:
    """For (TP + TN) / (TP + TN + FP + FN) over boxes, where a true negative is an empty image that gets no box."""
    (claimed_in, right), (animal_in, found) = _box_trials(truth, shown, agnostic=False)
    quiet = np.setdiff1d(np.flatnonzero(truth.images["status"] == "empty"), shown["image"])
    image = np.concatenate([claimed_in, animal_in[~found], quiet]).astype(int)
    return image, np.concatenate([right, found[~found], np.ones(len(quiet), bool)])


def _box_trials(truth: Catalog, shown: pd.DataFrame, agnostic: bool) -> tuple[Trials, Trials]:
    """Whether each shown box is right, and whether each true one is found."""
    shown = shown if agnostic else shown[shown["label"] != UNKNOWN]
    found = found_boxes(truth, shown.assign(probability=1.0), agnostic=agnostic)
    box_image = positions(truth.boxes["file"], truth.images["file"])
    return (shown["image"].to_numpy(), found >= 0), (box_image, np.isin(np.arange(len(box_image)), found))


def confusion(truth: Catalog, shown: pd.DataFrame) -> list[dict[str, Any]]:
    """Counts of each true label and the name that it got, most first. None is nothing there, or nothing found."""
    pairs = Counter(zip(shown["truth"].astype(object).where(shown["found"] >= 0, None), shown["label"], strict=True))
    missed = ~np.isin(np.arange(len(truth.boxes)), shown["found"])
    pairs.update((label, None) for label in truth.boxes["label"][missed])
    return _cells(pairs)


def tag_confusion(verdicts: pd.DataFrame, threshold: float) -> list[dict[str, Any]]:
    """The same, of each image's surest box, from `Sightings.verdicts`."""
    names = verdicts["label"], verdicts["called"].where(verdicts["confidence"] >= threshold)
    pairs = Counter(zip(*(each.astype(object).where(each.notna(), None) for each in names), strict=True))
    del pairs[None, None]
    return _cells(pairs)


def _cells(pairs: Counter[Any]) -> list[dict[str, Any]]:
    return [{"truth": true, "predicted": named, "count": count} for (true, named), count in pairs.most_common()]


def unknown_rates(
    shown: pd.DataFrame, verdicts: pd.DataFrame, learnt: Sequence[str], threshold: float, resampling: Resampling
) -> dict[str, Estimate]:
    """The share of boxes of unknown species, and of found images whose surest box is, by whether it was learnt."""
    found = verdicts[verdicts["label"].notna() & ~verdicts["several"] & (verdicts["confidence"] >= threshold)]
    known = found["label"].isin(learnt)
    groups = {
        "unknown_boxes": (shown["image"], shown["label"]),
        "unlearnt_called_unknown": (found["image"][~known], found["called"][~known]),
        "learnt_called_unknown": (found["image"][known], found["called"][known]),
    }
    return {name: resampling.share(at.to_numpy(), (to == UNKNOWN).to_numpy()) for name, (at, to) in groups.items()}


def calibration(
    truth: Catalog, shown: pd.DataFrame, resampling: Resampling, agnostic: bool
) -> tuple[Estimate, list[dict[str, float]]]:
    """Expected calibration error and its bins: of confidence against any hit, or score against the right species."""
    shown = shown if agnostic else shown[shown["label"] != UNKNOWN]
    claimed = (shown["confidence"] * (1 if agnostic else shown["probability"])).to_numpy(float)
    return _reliability(shown["image"].to_numpy(), claimed, hits(truth, shown, agnostic=agnostic), resampling)


def image_calibration(
    verdicts: pd.DataFrame, threshold: float, resampling: Resampling
) -> tuple[Estimate, list[dict[str, float]]]:
    """The same, of an image's surest box against anything being there. Without empty images that is no test."""
    rows = verdicts[(verdicts["confidence"] >= threshold) & verdicts["label"].isna().any()]
    claimed, right = rows["confidence"].to_numpy(float), rows["label"].notna().to_numpy()
    return _reliability(rows["image"].to_numpy(), claimed, right, resampling)


def _reliability(
    image: np.ndarray, claimed: np.ndarray, right: np.ndarray, resampling: Resampling
) -> tuple[Estimate, list[dict[str, float]]]:
    bins = np.minimum(claimed * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    counts, claims, rights = (resampling.totals(image, bins, CALIBRATION_BINS, each) for each in (None, claimed, right))
    error = resampling.estimate(divide(np.abs(claims - rights).sum(axis=0), counts.sum(axis=0)), len(image))
    rows = zip(counts[:, 0].tolist(), claims[:, 0].tolist(), rights[:, 0].tolist(), strict=True)
    return error, [{"count": int(n), "claimed": claim / n, "right": hit / n} for n, claim, hit in rows if n]


def top_confidence(truth: Catalog, detections: pd.DataFrame) -> np.ndarray:
    """Of each image, or of its whole sequence where that was tagged as one; 0 where there is no box."""
    own = detections.groupby("file")["confidence"].max().reindex(truth.images["file"], fill_value=0)
    return own.groupby(units(truth, "label")).transform("max").to_numpy(float)


def animal_images(truth: Catalog) -> np.ndarray:
    """Positions of the images labelled with an animal, boxed or not. One stands for a sequence tagged as one."""
    labels = truth.labels
    animals = [label for label in labels["label"].unique() if category(label) == "animal"]
    return np.unique(
        units(truth, "label")[positions(labels["file"][labels["label"].isin(animals)], truth.images["file"])]
    )


def flagged_at(top: np.ndarray, threshold: float) -> np.ndarray:
    return (top >= threshold) & (top > 0)


def miss_trials(truth: Catalog, flagged: np.ndarray) -> Trials:
    """For the false-negative rate: the animal images, and which of them are taken for empty."""
    animals = animal_images(truth)
    return animals, ~flagged[animals]


def image_rates(truth: Catalog, flagged: np.ndarray, resampling: Resampling) -> tuple[Estimate, Estimate]:
    """The share of animal images that are not flagged, and of empty images that are."""
    empties = np.flatnonzero(truth.images["status"] == "empty")
    return resampling.share(*miss_trials(truth, flagged)), resampling.share(empties, flagged[empties])


def keep_threshold(truth: Catalog, detections: pd.DataFrame, keep: float) -> float | None:
    """The highest threshold that keeps that share of the animal images. 0 keeps every image, empty or not."""
    tops = np.sort(top_confidence(truth, detections)[animal_images(truth)])
    if not len(tops):
        return None
    lowest = tops[min(int(len(tops) * (1 - keep) + 1e-9), len(tops) - 1)]
    # Rounded down to three digits, so that the printed figure keeps the same images however small it is.
    return float(Context(prec=3, rounding=ROUND_FLOOR).create_decimal(repr(float(lowest))))
