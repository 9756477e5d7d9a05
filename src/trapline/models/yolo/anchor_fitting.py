"""Anchors fitted to the training boxes by k-means, and their best possible recall. Sizes are `… × 2`, width first."""

import numpy as np
from scipy.cluster.vq import kmeans

from trapline.data.decoding import open_image
from trapline.models.network import TrainingSet
from trapline.progress import progress

MAX_RATIO = 4.0
"""An anchor can learn a box whose width and height are both within this factor of its own."""


def box_sizes_px(data: TrainingSet, image_size: int) -> np.ndarray:
    """Of the original training boxes, with each picture's longer side at `image_size`."""
    sizes = [np.empty((0, 2))]
    for example in progress(
        [each for each in data.examples if len(each.class_ids) and not each.augmented], "Measuring"
    ):
        picture_wh = np.array(open_image(data.pictures.encoded(example.file)).size)
        sizes.append((example.xyxy_norm[:, 2:] - example.xyxy_norm[:, :2]) * picture_wh * image_size / picture_wh.max())
    return np.concatenate(sizes).clip(min=1)


def fit_anchors(sizes_px: np.ndarray, count: int, seed: int) -> np.ndarray | None:
    """Smallest first, or None if the boxes have too few different sizes.

    It clusters logarithms, since an anchor's reach is a ratio: a few large boxes then don't draw most of the anchors.
    """
    if len(sizes_px) < count:
        return None
    anchors_px = np.exp(kmeans(np.log(sizes_px), count, seed=seed)[0])
    return anchors_px[anchors_px.prod(1).argsort()] if len(anchors_px) == count else None


def best_possible_recall(sizes_px: np.ndarray, anchors_px: np.ndarray) -> float:
    """The share of the boxes that some anchor can learn."""
    ratios = sizes_px[:, None] / anchors_px.reshape(-1, 2)
    return float((np.maximum(ratios, 1 / ratios).max(2).min(1) < MAX_RATIO).mean())
