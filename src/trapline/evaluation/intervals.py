"""Differences between scores, with their intervals."""

from dataclasses import replace

import numpy as np

from trapline.evaluation.resampling import Estimate
from trapline.evaluation.scores import Scores, mean_ap

DIFFERENCE = (-1.0, 1.0)
"""The bounds of a difference between two scores."""


def paired_difference(a: Scores, b: Scores, metric: str) -> Estimate:
    """A's score less B's, both of the same images and seed. It is no difference unless `excludes_zero`."""
    return a.resampling.estimate(a.draws(metric) - b.draws(metric), a.count(metric), DIFFERENCE)


def gap(a: Scores, b: Scores, shared_only: bool = False) -> Estimate:
    """A's mean AP less B's, on different images. `shared_only` counts the classes that both support, like for like."""
    classes = [np.array(each.matches.classes, dtype=object) for each in (a, b)]
    counted = [np.ones(len(names), bool) for names in classes]
    if shared_only:
        shared = set(classes[0][a.supported]) & set(classes[1][b.supported])
        counted = [np.array([name in shared for name in names], bool) for names in classes]
    draws_a, draws_b = (mean_ap(each.ap[rows]) for each, rows in zip((a, b), counted, strict=True))
    boxes = sum(each.matches.boxes_by_class[rows].sum() for each, rows in zip((a, b), counted, strict=True))
    # Two splits resampled from one seed would draw alike; shifting one makes their draws independent.
    draws_b[1:] = np.roll(draws_b[1:], 1)
    fewer = min(a.resampling, b.resampling, key=lambda resampling: len(resampling.weights))
    estimate = fewer.estimate(draws_a - draws_b, boxes, DIFFERENCE)
    return estimate if a.resampling.over == b.resampling.over else replace(estimate, over="sequences")
