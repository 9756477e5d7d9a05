"""What a user meets at one confidence threshold: right and wrong boxes, missed images, flagged empties."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from trapline.data.catalog import Catalog
from trapline.data.detections import best_species
from trapline.data.labels import category
from trapline.evaluation.matching import found_boxes, hits, positions
from trapline.evaluation.resampling import Estimate, Resampling, divide

CALIBRATION_BINS = 10


def shown_boxes(truth: Catalog, detections: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """The boxes above the threshold in the images of `truth`, each named for its likeliest species alone.

    `found` is the row of `truth.boxes` that it lies on, whatever the species, or -1; `truth` is that box's label.
    """
    boxes = best_species(detections[detections["confidence"] >= threshold])
    boxes = boxes.assign(image=positions(boxes["file"], truth.images["file"])).query("image >= 0")
    found = found_boxes(truth, boxes, agnostic=True)
    return boxes.assign(found=found, truth=truth.boxes["label"].reset_index(drop=True).reindex(found).to_numpy())


def box_rates(truth: Catalog, shown: pd.DataFrame, resampling: Resampling, agnostic: bool) -> tuple[Estimate, Estimate]:
    """Precision and recall."""
    found = found_boxes(truth, shown.assign(probability=1.0), agnostic=agnostic)
    box_image = positions(truth.boxes["file"], truth.images["file"])
    recall = resampling.share(box_image, np.isin(np.arange(len(box_image)), found))
    return resampling.share(shown["image"].to_numpy(), found >= 0), recall


def confusion(truth: Catalog, shown: pd.DataFrame) -> list[dict[str, Any]]:
    """Counts of each true label and the name that it got, most first. None is nothing there, or nothing found."""
    pairs = Counter(zip(shown["truth"].astype(object).where(shown["found"] >= 0, None), shown["label"], strict=True))
    missed = ~np.isin(np.arange(len(truth.boxes)), shown["found"])
    pairs.update((label, None) for label in truth.boxes["label"][missed])
    return [{"truth": true, "predicted": named, "count": count} for (true, named), count in pairs.most_common()]


def calibration(
    truth: Catalog, shown: pd.DataFrame, resampling: Resampling, agnostic: bool
) -> tuple[Estimate, list[dict[str, float]]]:
    """Expected calibration error and its bins: of confidence against any hit, or score against the right species."""
    claimed = (shown["confidence"] * (1 if agnostic else shown["probability"])).to_numpy(float)
    right, image = hits(truth, shown, agnostic=agnostic), shown["image"].to_numpy()
    bins = np.minimum(claimed * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    counts, claims, rights = (resampling.totals(image, bins, CALIBRATION_BINS, each) for each in (None, claimed, right))
    error = resampling.estimate(divide(np.abs(claims - rights).sum(axis=0), counts.sum(axis=0)), len(shown))
    rows = zip(counts[:, 0].tolist(), claims[:, 0].tolist(), rights[:, 0].tolist(), strict=True)
    return error, [{"count": int(n), "claimed": claim / n, "right": hit / n} for n, claim, hit in rows if n]


def top_confidence(truth: Catalog, detections: pd.DataFrame) -> np.ndarray:
    """Of each image; 0 where there is no box."""
    return detections.groupby("file")["confidence"].max().reindex(truth.images["file"], fill_value=0).to_numpy(float)


def animal_images(truth: Catalog) -> np.ndarray:
    """Positions of the images labelled with an animal, boxed or not."""
    labels = pd.concat([truth.boxes[["file", "label"]], truth.tags[["file", "label"]]])
    animals = [label for label in labels["label"].unique() if category(label) == "animal"]
    return np.flatnonzero(truth.images["file"].isin(labels["file"][labels["label"].isin(animals)]))


def image_rates(truth: Catalog, flagged: np.ndarray, resampling: Resampling) -> tuple[Estimate, Estimate]:
    """The share of animal images that are not flagged, and of empty images that are."""
    animals, empties = animal_images(truth), np.flatnonzero(truth.images["status"] == "empty")
    return resampling.share(animals, ~flagged[animals]), resampling.share(empties, flagged[empties])


def keep_threshold(truth: Catalog, detections: pd.DataFrame, keep: float) -> float | None:
    """The highest threshold that keeps that share of the animal images. 0 keeps every image, empty or not."""
    tops = np.sort(top_confidence(truth, detections)[animal_images(truth)])
    if not len(tops):
        return None
    # Rounded down, so that the printed figure keeps the same images.
    return float(np.floor(tops[min(int(len(tops) * (1 - keep) + 1e-9), len(tops) - 1)] * 1000) / 1000)
