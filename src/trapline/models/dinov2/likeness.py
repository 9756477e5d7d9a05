"""Telling an animal of an unknown species by how unlike it is to the nearest training crop."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

EXEMPLARS = 1024
_SOFTNESS = 0.02
"""In cosine: how gradually a crop turns unknown."""
_MIN_CROPS = 30
_MOST_CROPS = 4000


class Likeness(nn.Module):
    """Gives the chance that a crop's description is of no trained species. Until it is fitted, that is nil."""

    mean: torch.Tensor
    scale: torch.Tensor
    exemplars: torch.Tensor
    bar: torch.Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.register_buffer("exemplars", torch.zeros(features, EXEMPLARS))
        self.register_buffer("bar", torch.tensor(-2.0))

    def forward(self, descriptions: torch.Tensor) -> torch.Tensor:
        return ((self.bar - (self._direction(descriptions) @ self.exemplars).amax(dim=1)) / _SOFTNESS).sigmoid()

    def fit(self, descriptions: np.ndarray, labels: np.ndarray, cameras: np.ndarray, share: float) -> None:
        """Keep exemplars of every species, and set the bar so that `share` of the known animals fall under it.

        Each crop is compared with other cameras' exemplars only. If too few share a species, nothing is unknown.
        """
        if not len(labels):
            return
        points = torch.from_numpy(descriptions).to(self.mean)
        self.mean, self.scale = points.mean(dim=0), points.std(dim=0, correction=0) + 1e-6
        order = np.random.default_rng(0).permutation(len(labels))
        turn = np.empty(len(labels), int)
        for label in np.unique(labels):
            rows = order[labels[order] == label]
            turn[rows] = np.arange(len(rows))
        kept, tried = np.resize(np.argsort(turn, kind="stable")[:EXEMPLARS], EXEMPLARS), order[:_MOST_CROPS]
        self.exemplars = self._direction(points[kept]).T.contiguous()
        apart = cameras[tried, None] != cameras[kept]
        known = (apart & (labels[tried, None] == labels[kept])).any(axis=1)
        if share and known.sum() >= _MIN_CROPS:
            cosines = (self._direction(points[tried]) @ self.exemplars).cpu().numpy()
            self.bar.fill_(np.quantile(np.where(apart, cosines, -1).max(axis=1)[known], share))

    def _direction(self, descriptions: torch.Tensor) -> torch.Tensor:
        return F.normalize((descriptions - self.mean) / self.scale, dim=1)
