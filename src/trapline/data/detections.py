"""The one detections table, which every model and results format converts to.

It has a row for each box and species, a box's likeliest species first:
    file         the image
    box          numbers the boxes of a file, from 0, the most confident first
    x1 … y2      shares of the upright picture
    confidence   that the box holds anything at all
    label        a species
    probability  of that species, given that the box holds something
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY

TOP_SPECIES = 5
UNKNOWN = "unknown animal"
"""The label of an animal that is unlike every species that the model has learnt."""


@dataclass(frozen=True)
class Found:
    """What a model found in one picture, the most confident first."""

    xyxy_norm: np.ndarray
    confidence: np.ndarray
    probabilities: np.ndarray
    """Boxes × the model's labels."""
    candidate: np.ndarray
    """Each box's row in the output of the model's frame graph."""

    def take(self, rows: np.ndarray) -> "Found":
        return Found(self.xyxy_norm[rows], self.confidence[rows], self.probabilities[rows], self.candidate[rows])


def detections_table(files: Sequence[str], found: Sequence[Found], classes: Sequence[str]) -> pd.DataFrame:
    counts = np.array([len(each.confidence) for each in found], dtype=int)
    probabilities = np.concatenate([np.empty((0, len(classes))), *(each.probabilities for each in found)])
    likeliest = np.argsort(-probabilities, axis=1, kind="stable")[:, :TOP_SPECIES]
    rows = np.repeat(np.arange(len(probabilities)), likeliest.shape[1])
    xyxy_norm = np.concatenate([np.empty((0, 4)), *(each.xyxy_norm for each in found)])
    return pd.DataFrame(
        {
            "file": pd.array(np.repeat(np.array(files, dtype=object), counts)[rows], dtype="str"),
            "box": rows - np.repeat(np.cumsum(counts) - counts, counts)[rows],
            **dict(zip(XYXY, xyxy_norm[rows].T, strict=True)),
            "confidence": np.concatenate([np.empty(0), *(each.confidence for each in found)])[rows],
            "label": pd.array(np.array(classes, dtype=object)[likeliest.ravel()], dtype="str"),
            "probability": probabilities[rows, likeliest.ravel()],
        }
    )


def score(detections: pd.DataFrame) -> pd.Series:
    """What ranks a row: the chance that the box holds that species."""
    return detections["confidence"] * detections["probability"]


def best_species(detections: pd.DataFrame) -> pd.DataFrame:
    """One row for each box."""
    return detections.drop_duplicates(["file", "box"])
