"""Intervals, by drawing whole cameras or whole sequences with replacement."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse, special

RESAMPLES = 1000
MIN_GROUPS = 5
"""Fewer cameras than this say nothing of the next camera, and fewer sequences say nothing at all."""
_Z = 1.959964


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval. `value` is None where there was nothing to count."""

    value: float | None
    low: float | None
    high: float | None
    count: int
    over: Literal["cameras", "sequences"]
    """An interval over sequences holds for these cameras only."""

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)


@dataclass(frozen=True)
class Resampling:
    """How often each draw takes each group of images. Draw 0 is the data as it is.

    A statistic is computed for all draws at once, as an array of `draws`, with NaN where a draw can't give it.
    """

    group: np.ndarray
    """Of each image."""
    weights: np.ndarray
    """Groups × draws."""
    over: Literal["cameras", "sequences"]

    @classmethod
    def of(cls, images: pd.DataFrame, seed: int, resamples: int = RESAMPLES) -> "Resampling":
        by_camera = images["location"].nunique() >= MIN_GROUPS
        keys = images["location"] if by_camera else images["sequence"]
        group, names = pd.factorize(keys.astype("str").fillna(images["file"]), sort=True)
        weights = np.ones((len(names), resamples + 1))
        if len(names):
            chances = np.full(len(names), 1 / len(names))
            weights[:, 1:] = np.random.default_rng(seed).multinomial(len(names), chances, resamples).T
        return cls(group, weights, "cameras" if by_camera else "sequences")

    @classmethod
    def none(cls, images: pd.DataFrame) -> "Resampling":
        return cls(np.zeros(len(images), int), np.ones((1, 1)), "sequences")

    @property
    def draws(self) -> int:
        return self.weights.shape[1]

    def totals(
        self, image: np.ndarray, bucket: np.ndarray, buckets: int, amount: np.ndarray | None = None
    ) -> np.ndarray:
        """Buckets × draws: the sum of `amount` (by default 1) over items, each in an image and a bucket."""
        amount = np.ones(len(image)) if amount is None else amount.astype(float)
        table = sparse.csr_array((amount, (bucket, self.group[image])), shape=(buckets, len(self.weights)))
        return table @ self.weights

    def share(self, image: np.ndarray, yes: np.ndarray) -> Estimate:
        """The share of items that `yes` marks."""
        return self.proportion(self.share_draws(image, yes), len(yes))

    def share_draws(self, image: np.ndarray, yes: np.ndarray) -> np.ndarray:
        noes, yeses = self.totals(image, yes.astype(int), 2)
        return divide(yeses, yeses + noes)

    def proportion(self, draws: np.ndarray, count: int) -> Estimate:
        return self._widened(self.estimate(draws, count))

    def score(self, draws: np.ndarray, boxes: int) -> Estimate:
        """An average precision. One that is 0 or 1 in every draw gets the interval of that many boxes."""
        drawn = self.estimate(draws, boxes)
        return self._widened(drawn) if drawn.low == drawn.high else drawn

    def _widened(self, drawn: Estimate) -> Estimate:
        if drawn.value is None or drawn.low is None or drawn.high is None:
            return drawn
        # No draw from "0 of 12" differs from it, so the interval is never narrower than Wilson's.
        low, high = _wilson(min(max(drawn.value, 0), 1), drawn.count)
        return Estimate(drawn.value, min(drawn.low, low), max(drawn.high, high), drawn.count, self.over)

    def estimate(self, draws: np.ndarray, count: int, bounds: tuple[float, float] = (0.0, 1.0)) -> Estimate:
        """The expanded percentile interval (Hesterberg 2015), which widens as the groups get few."""
        value, others, groups = float(draws[0]), draws[1:][~np.isnan(draws[1:])], len(self.weights)
        if np.isnan(value):
            return Estimate(None, None, None, int(count), self.over)
        low, high = bounds
        if groups >= MIN_GROUPS and len(others):
            tail = special.ndtr(np.sqrt(groups / (groups - 1)) * special.stdtrit(groups - 1, 0.025))
            low, high = np.clip(np.quantile(others, [tail, 1 - tail]), *bounds).tolist()
        return Estimate(value, min(low, value), max(high, value), int(count), self.over)


def divide(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)


def _wilson(share: float, count: int) -> tuple[float, float]:
    centre, scale = share + _Z**2 / (2 * count), 1 + _Z**2 / count
    margin = _Z * (share * (1 - share) / count + _Z**2 / (4 * count**2)) ** 0.5
    return max(0.0, (centre - margin) / scale), min(1.0, (centre + margin) / scale)
