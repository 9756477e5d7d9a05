import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.evaluation.surveys import LEFT, RIGHT, catalog, coco_precision, survey, table
from trapline.data.catalog import Catalog
from trapline.evaluation.matching import hits, match
from trapline.evaluation.resampling import Resampling
from trapline.evaluation.scores import Scores, average_precision, precision_at_recalls


@given(st.integers(0, 10**6), st.sampled_from([0.3, 0.6, 0.9]))
def test_every_average_precision_is_within_a_millionth_of_pycocotools(seed, skill):
    truth, detections = survey(seed, images=20, skill=skill)
    ours = average_precision(truth, detections)
    theirs, agnostic = coco_precision(truth, detections), coco_precision(truth, detections, agnostic=True)
    assert [ours.map50, ours.map50_95] == pytest.approx([theirs[0].mean(), theirs.mean()], abs=1e-6)
    assert list(ours.ap50_by_class.values()) == pytest.approx(theirs[0].mean(axis=0), abs=1e-6)
    assert [ours.agnostic_ap50, ours.agnostic_ap50_95] == pytest.approx([agnostic[0].mean(), agnostic.mean()], abs=1e-6)


def test_curves_are_those_of_pycocotools():
    truth, detections = survey(3)
    curves = precision_at_recalls(truth, match(truth, detections))
    np.testing.assert_allclose(np.array(list(curves.values())).T, coco_precision(truth, detections)[0], atol=1e-4)


def test_only_the_best_hundred_of_a_class_in_an_image_count():
    truth = catalog([("a", "fox", LEFT)])
    for decoys, expected in ((99, 0.01), (100, 0.0)):
        detections = table([("a", RIGHT, 0.9, {"fox": 1})] * decoys + [("a", LEFT, 0.5, {"fox": 1})])
        assert average_precision(truth, detections).map50 == pytest.approx(expected)
        assert coco_precision(truth, detections)[0].mean() == pytest.approx(expected)


def test_a_draw_scores_what_pycocotools_gives_for_the_repeated_cameras():
    truth, detections = survey(5, cameras=6)
    detections["confidence"] = detections.groupby(["file", "box"]).ngroup().map(lambda n: (n * 0.6180339) % 1)
    resampling = Resampling.of(truth.images, seed=1, resamples=3)
    times = pd.Series(resampling.weights[resampling.group, 2], truth.images["file"])

    def repeated(rows):
        copies = [rows[rows["file"].map(times) > n].assign(file=lambda t, n=n: t["file"] + str(n)) for n in range(6)]
        return pd.concat(copies, ignore_index=True)

    theirs = coco_precision(Catalog(repeated(truth.images), repeated(truth.boxes), truth.tags), repeated(detections))
    assert times.max() > 1
    assert Scores(truth, detections, resampling).draws("map50_95")[2] == pytest.approx(theirs.mean(), abs=1e-6)


def test_a_label_with_no_box_is_no_background_but_an_empty_image_is():
    detections = table([("a", LEFT, 0.5, {"fox": 1}), ("b", LEFT, 0.9, {"fox": 1})])
    assert average_precision(catalog([("a", "fox", LEFT)], tags=[("b", "fox")]), detections).map50 == 1
    assert average_precision(catalog([("a", "fox", LEFT)], empty=["b"]), detections).map50 == 0.5


def test_a_rare_species_counts_in_map50_but_not_in_the_supported_mean():
    boxes = [(f"f{n}", "fox", LEFT) for n in range(10)] + [(f"d{n}", "deer", LEFT) for n in range(9)]
    result = average_precision(catalog(boxes), table([(f"f{n}", LEFT, 0.9, {"fox": 1}) for n in range(10)]))
    assert (result.map50, result.map50_supported, result.boxes_by_class) == (0.5, 1, {"deer": 9, "fox": 10})


def test_nothing_to_count_is_not_measured_and_nothing_found_is_zero():
    for truth in (catalog(), catalog(empty=["a"])):
        result = average_precision(truth, table([("a", LEFT, 0.9, {"fox": 1})]))
        assert (result.map50, result.map50_95, result.map50_supported, result.agnostic_ap50) == (None,) * 4
    result = average_precision(catalog([("a", "fox", LEFT)]), table())
    assert (result.map50, result.agnostic_ap50, result.map50_supported) == (0, 0, None)


def test_hits_has_an_answer_for_every_row_in_its_order():
    truth = catalog([("a", "fox", LEFT)])
    boxes = [("a", LEFT, 0.4, {"fox": 1}), ("a", LEFT, 0.9, {"deer": 0.7, "fox": 0.3}), ("other", LEFT, 1, {"fox": 1})]
    detections = table(boxes).set_axis([7, 7, 3, 1])
    assert hits(truth, detections).tolist() == [True, False, False, False]
    assert hits(truth, detections, agnostic=True).tolist() == [False, True, True, False]
    assert hits(truth, table(), agnostic=True).tolist() == []
