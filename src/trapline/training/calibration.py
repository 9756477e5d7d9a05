"""Making confidence mean what it says, and choosing the threshold, on cameras that the model never saw."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from trapline.data.catalog import Catalog
from trapline.data.detections import best_species
from trapline.evaluation.choice import scoring
from trapline.evaluation.matching import hits, in_images
from trapline.evaluation.scores import Scores
from trapline.evaluation.sightings import Sightings
from trapline.inference.detector import logit, scaled
from trapline.models.manifest import Manifest

MIN_OF_EACH = 10
"""With fewer hits or false alarms than this, confidence is left as the network gives it."""
MIN_NEW_HITS = 30
"""With fewer hits than this on new cameras, the known cameras are counted too."""


def calibrate(manifest: Manifest, truth: Catalog, detections: pd.DataFrame, out_of_fold: bool = False) -> Manifest:
    """Platt scaling of whether a box is on an animal, then the threshold with the best F1, from raw confidences.

    It uses `trans_val` alone where that is enough. `out_of_fold` says that every camera of `truth` was new to the
    model that looked at it.
    """
    kind = scoring(truth)
    evidence = _from_boxes if kind is Scores else _from_tags
    grounds = [truth] if out_of_fold else [truth.in_splits("trans_val"), truth]
    presence, claims = zip(*(evidence(kind.scorable(ground), detections) for ground in grounds), strict=True)
    chosen = _first_enough(claims, false_alarms=0).sort_values("confidence", ascending=False, kind="stable")
    made = chosen.dropna(subset="confidence")
    if not made["true"].any():
        return manifest
    calibration = _platt(_first_enough(presence, MIN_OF_EACH)) or manifest.calibration
    confidence = np.append(scaled(made["confidence"].to_numpy(), calibration), 0)
    last = np.argmax(made["true"].cumsum().to_numpy() / (np.arange(1, len(made) + 1) + chosen["true"].sum()))
    threshold = max(0.02, round(float(confidence[last : last + 2].mean()), 3))
    return manifest.model_copy(update={"calibration": calibration, "threshold": threshold})


def calibrated(detections: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """Raw detections with the confidence that the calibrated model would give them."""
    return detections.assign(confidence=scaled(detections["confidence"].to_numpy(), manifest.calibration))


def _from_boxes(truth: Catalog, detections: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What calibrates and what sets the threshold: each claim's `confidence` (NaN for a miss), and if it is `true`."""
    boxes = best_species(in_images(detections, truth))
    right = hits(truth, boxes, agnostic=True)
    missed = len(truth.boxes) - right.sum()
    confidence = np.append(boxes["confidence"].to_numpy(float), np.full(missed, np.nan))
    claims = pd.DataFrame({"confidence": confidence, "true": np.append(right, np.ones(missed, bool))})
    return claims, claims


def _from_tags(truth: Catalog, detections: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """An image's surest box stands for it. The threshold weighs species, as there may be no empty image to go by."""
    sightings = Sightings(truth, detections)
    return sightings.table("label", agnostic=True), sightings.table("label")


def _first_enough(tables: tuple[pd.DataFrame, ...], false_alarms: int) -> pd.DataFrame:
    for table in tables:
        true = table.dropna(subset="confidence")["true"]
        if true.sum() >= MIN_NEW_HITS and (~true).sum() >= false_alarms:
            return table
    return tables[-1]


def _platt(claims: pd.DataFrame) -> tuple[float, float] | None:
    made = claims.dropna(subset="confidence")
    if min(made["true"].sum(), (~made["true"]).sum()) < MIN_OF_EACH:
        return None
    fitted = LogisticRegression(C=3).fit(logit(made["confidence"].to_numpy())[:, None], made["true"])
    # A falling curve would turn the ranking upside down.
    return (fitted.coef_.item(), fitted.intercept_.item()) if fitted.coef_.item() > 0 else None
