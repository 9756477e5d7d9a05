"""Whether two runs over the same pictures found the same."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY, iou
from trapline.data.detections import best_species, score
from trapline.inference.detector import MIN_CONFIDENCE
from trapline.models.manifest import Manifest


class Tolerance(NamedTuple):
    iou: float
    score: float


THE_SAME = Tolerance(iou=0.9, score=0.05)
MUCH_THE_SAME = Tolerance(iou=0.7, score=0.15)
"""For INT8, where rounding lets a neighbouring candidate win the suppression."""
THE_SAME_ANIMAL = Tolerance(iou=0.5, score=0.3)
"""For a model with a crop graph. The least change in a box gives another crop, and so another opinion of it."""


def tolerance_of(manifest: Manifest) -> Tolerance:
    if manifest.precision != "fp32" and manifest.inputs.crops:
        return THE_SAME_ANIMAL
    return MUCH_THE_SAME if manifest.precision == "int8" else THE_SAME


def agreement(
    original: pd.DataFrame, exported: pd.DataFrame, threshold: float, within: Tolerance = THE_SAME
) -> float | None:
    """The share of either side's boxes that the other has too: same place, species and score."""
    sides = (exported, original), (original, exported)
    found = np.concatenate([_found_in(*pair, threshold, within) for pair in sides])
    return float(found.mean()) if len(found) else None


def _found_in(others: pd.DataFrame, detections: pd.DataFrame, threshold: float, within: Tolerance) -> np.ndarray:
    boxes = best_species(detections.assign(score=score(detections)))
    # A weak model is compared on its best box in each picture, unless rounding could take that off the list.
    counts = (boxes["confidence"] >= threshold) | ((boxes["box"] == 0) & (boxes["confidence"] > 1.1 * MIN_CONFIDENCE))
    boxes = boxes[counts].reset_index(drop=True).reset_index()
    pairs = boxes.merge(others.assign(score=score(others)), on=["file", "label"], suffixes=("", "_other"))
    overlap = iou(pairs[XYXY].to_numpy(), pairs[[f"{corner}_other" for corner in XYXY]].to_numpy())
    same = (overlap >= within.iou) & ((pairs["score"] - pairs["score_other"]).abs() <= within.score)
    return boxes["index"].isin(pairs["index"][same]).to_numpy()
