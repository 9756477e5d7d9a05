import numpy as np
import pandas as pd
import pytest

from tests.evaluation.surveys import LEFT, catalog, survey, table
from trapline.evaluation.intervals import gap, paired_difference
from trapline.evaluation.resampling import Resampling
from trapline.evaluation.scores import Scores, average_precision


def frames(cameras, each):
    files = [str(n) for n in range(cameras * each)]
    return pd.DataFrame({"file": files, "sequence": files, "location": np.repeat(np.arange(cameras), each).astype(str)})


def test_intervals_are_over_cameras_only_where_there_are_enough():
    assert [Resampling.of(frames(cameras, 4), 0).over for cameras in (4, 5)] == ["sequences", "cameras"]


def test_an_interval_over_unlike_cameras_covers_the_truth_about_95_times_in_100():
    rng, images, covered = np.random.default_rng(0), frames(8, 40), 0
    resampling = Resampling.of(images, 0)
    for _ in range(400):
        share = resampling.share(np.arange(320), rng.random(320) < np.repeat(rng.beta(3, 3, 8), 40))
        covered += share.low <= 0.5 <= share.high
    assert 0.91 <= covered / 400 <= 0.99


def test_none_out_of_twelve_is_not_certainty():
    share = Resampling.of(frames(1, 12), 0).share(np.arange(12), np.zeros(12, bool))
    assert (share.value, share.low, share.count) == (0, pytest.approx(0), 12)
    assert share.high == pytest.approx(0.2425, abs=1e-4)


def difference_of(truth, a, b, metric="map50_supported"):
    return paired_difference(Scores.of(truth, a, 0), Scores.of(truth, b, 0), metric)


def test_a_clearly_better_model_differs_and_a_like_one_does_not():
    truth, good = survey(1, 150, skill=0.9)
    alike, poor = survey(1, 150, skill=0.901)[1], survey(1, 150, skill=0.5)[1]
    better = difference_of(truth, good, poor)
    expected = average_precision(truth, good).map50_supported - average_precision(truth, poor).map50_supported
    assert better.value == pytest.approx(expected)
    assert better.low > 0
    assert not difference_of(truth, good, alike).excludes_zero
    itself = difference_of(truth, good, good)
    assert (itself.low, itself.high) == (0, 0)


def test_a_few_sequences_tell_no_models_apart():
    truth, detections = survey(2, images=4, skill=0.95)
    difference = difference_of(truth, detections, table(), metric="map50")
    assert difference.value > 0
    assert (difference.low, difference.high) == (-1, 1)


def test_a_difference_on_no_boxes_is_not_measured():
    assert difference_of(catalog(), table(), table()).value is None


def test_a_gap_between_two_splits_keeps_the_noise_of_both():
    truth, detections = survey(1, 60)
    scores = Scores(truth, detections, Resampling.of(truth.images, 0))
    between, own = gap(scores, scores), scores.estimate("map50")
    assert between.value == 0
    assert between.high - between.low > own.high - own.low


def test_a_perfect_score_on_twelve_boxes_is_not_certainty():
    files = [str(n) for n in range(12)]
    truth, found = catalog([(f, "fox", LEFT) for f in files]), table([(f, LEFT, 0.9, {"fox": 1}) for f in files])
    perfect = Scores(truth, found, Resampling.of(truth.images, 0)).estimate("map50")
    assert (perfect.value, perfect.low) == (1, pytest.approx(0.7575, abs=1e-4))
