"""Making confidence mean what it says, and choosing the threshold, on the val splits."""

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from trapline.data.catalog import Catalog
from trapline.data.detections import best_species
from trapline.evaluation.matching import hits
from trapline.inference.detector import logit
from trapline.models.manifest import Manifest

MIN_OF_EACH = 10
"""With fewer hits or false alarms than this, confidence is left as the network gives it."""


def calibrate(manifest: Manifest, truth: Catalog, detections: pd.DataFrame) -> Manifest:
    """Platt scaling of whether a box is on an animal, then the threshold with the best F1."""
    boxes = best_species(detections)
    right = hits(truth, boxes, agnostic=True)
    if not right.any():
        return manifest
    logits, (slope, offset) = logit(boxes["confidence"].to_numpy()), manifest.calibration
    if min(right.sum(), (~right).sum()) >= MIN_OF_EACH:
        fitted = LogisticRegression(C=3).fit(logits[:, None], right)
        if fitted.coef_.item() > 0:  # A falling curve would turn the ranking upside down.
            slope, offset = fitted.coef_.item(), fitted.intercept_.item()
    order = np.argsort(-logits, kind="stable")
    confidence = np.append(expit(slope * logits[order] + offset), 0)
    last = np.argmax(np.cumsum(right[order]) / (np.arange(1, len(order) + 1) + len(truth.boxes)))
    threshold = max(0.02, round(float(confidence[last : last + 2].mean()), 3))
    return manifest.model_copy(update={"calibration": (slope, offset), "threshold": threshold})
