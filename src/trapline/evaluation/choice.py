"""The score to choose by: of boxes where most labels have them, and else of tags."""

import pandas as pd

from trapline.data.catalog import Catalog
from trapline.evaluation.scores import Grade, Scores
from trapline.evaluation.tag_scores import TagScores


def scoring(truth: Catalog) -> type[Scores]:
    """By boxes if at least half of the images with a species are fully boxed. It depends on no model."""
    boxed = int((truth.images["status"] == "boxed").sum())
    return Scores if 2 * boxed >= truth.labels["file"].nunique() else TagScores


def judged(truth: Catalog) -> Catalog:
    """The images that `merit` counts, so that a model need be run on no others."""
    return scoring(truth).scorable(truth)


def merit(truth: Catalog, detections: pd.DataFrame, grade: Grade = "supported") -> tuple[str, float | None]:
    """The score's name and value; None where there is nothing to count. It needs no threshold.

    `supported` leaves out rare classes unless all are rare, `plain` counts all, and `tight` also rewards tight boxes.
    """
    scores = scoring(truth).of(truth, detections)
    metric = scores.headline if grade == "supported" else scores.METRICS[grade]
    return metric, scores.estimate(metric).value
