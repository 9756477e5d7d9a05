"""Scores that need no true box, against scikit-learn and against counts made by hand."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, precision_recall_curve, precision_recall_fscore_support

from tests.evaluation.surveys import LEFT, RIGHT, SPECIES, as_tags, catalog, survey, table
from trapline.data.catalog import Catalog
from trapline.data.detections import UNKNOWN, best_species, score
from trapline.evaluation import scores
from trapline.evaluation.assessment import Assessor
from trapline.evaluation.choice import judged, merit
from trapline.evaluation.operating import keep_threshold
from trapline.evaluation.params import EvaluateParams
from trapline.evaluation.selection import only
from trapline.evaluation.tag_scores import TagScores

ASSESSOR = Assessor(EvaluateParams(resamples=100), seed=0, threshold=0.5)
FOX, DEER = {"fox": 1}, {"deer": 1}


def assessed(truth, detections, assessor=ASSESSOR):
    result = assessor.assess(truth, detections, ("trans_test",))
    json.dumps(result.details, allow_nan=False)
    return result.metrics["trans_test"]


def grid(truth, rows, values, unit):
    """Images or sequences × species, of the largest of `values`."""
    rows = rows.assign(value=values).merge(truth.images[["file", "sequence"]], on="file")
    cells = rows.pivot_table("value", unit, "label", aggfunc="max")
    return cells.reindex(index=truth.images[unit].unique(), columns=SPECIES).fillna(-1).to_numpy()


def one_sequence(truth, *files):
    """With the tags of these frames given to the sequence that they make."""
    together = truth.images["file"].isin(files)
    images = truth.images.assign(sequence=truth.images["sequence"].mask(together, "burst"))
    return Catalog(images, truth.boxes, truth.tags.assign(by_sequence=truth.tags["file"].isin(files)))


@pytest.mark.parametrize(("by", "unit"), [("image", "file"), ("event", "sequence")])
def test_precision_and_recall_are_scikit_learns(by, unit):
    boxed, detections = survey(3, 150, skill=0.5)
    truth, boxes = as_tags(boxed, frames=3), best_species(detections)
    true, named = grid(truth, truth.tags, 1, unit) > 0, grid(truth, boxes, boxes["confidence"], unit) >= 0.5
    ours, names = TagScores.of(truth, detections, 0, 100), (f"{by}_precision", f"{by}_recall")
    rates, by_class = ours.rates(0.5), ours.rates_by_class(0.5)
    theirs = precision_recall_fscore_support(true, named, average="micro")
    assert [rates[name].value for name in names] == pytest.approx(theirs[:2])
    assert [rates[name].count for name in names] == [named.sum(), true.sum()]
    assert all(rates[name].low < rates[name].value < rates[name].high for name in names)
    each = [[by_class[label][name].value for label in SPECIES] for name in names]
    np.testing.assert_allclose(each, precision_recall_fscore_support(true, named)[:2])
    anything = precision_recall_fscore_support(true.any(axis=1), named.any(axis=1), average="binary")
    assert [ours.rates(0.5, True)[f"agnostic_{name}"].value for name in names] == pytest.approx(anything[:2])


@pytest.mark.parametrize("by_sequence", [False, True])
def test_species_map_is_the_interpolated_area_under_scikit_learns_curves(by_sequence):
    boxed, detections = survey(4, 120, skill=0.5)
    detections["confidence"] -= detections.groupby(["file", "box"]).ngroup() / 100_000
    # Every sequence here has a species, so that none is scored frame by frame.
    truth = as_tags(boxed.where(boxed.images["status"] == "boxed"), 3, by_sequence)
    unit, areas = "sequence" if by_sequence else "file", []
    detections = detections[detections["probability"] > 0]
    for true, ranks in zip(
        grid(truth, truth.tags, 1, unit).T, grid(truth, detections, score(detections), unit).T, strict=True
    ):
        precision, recall, at = precision_recall_curve(true > 0, ranks)
        precision, recall = precision[:-1][at >= 0], recall[:-1][at >= 0]
        areas.append(np.mean([precision[recall >= level].max(initial=0) for level in np.linspace(0, 1, 101)]))
    assert merit(truth, detections, "plain") == ("species_map", pytest.approx(np.mean(areas)))


def test_species_accuracy_is_of_the_surest_box_and_the_same_with_or_without_true_boxes():
    rng, files = np.random.default_rng(0), [f"{number}.jpg" for number in range(80)]
    true, called = rng.choice(SPECIES, 80), rng.choice([*SPECIES, UNKNOWN], 80)
    rows = [(file, RIGHT, rng.uniform(0.1, 1), {label: 1}) for file, label in zip(files[5:], called[5:], strict=True)]
    detections = table([*rows, *((file, LEFT, 0.05, FOX) for file in files[5:]), ("calm", LEFT, 0.9, FOX)])
    boxed = catalog([(file, label, LEFT) for file, label in zip(files, true, strict=True)], empty=["calm"])
    expected = accuracy_score(true, [*["no box"] * 5, *called[5:]])
    for truth in (boxed, as_tags(boxed)):
        figures = assessed(truth, detections)
        assert (figures["species_accuracy"], figures["species_accuracy_count"]) == (pytest.approx(expected), 80)


def test_a_sequences_tag_counts_no_frame_as_a_miss_but_another_species_as_a_mistake():
    truth = one_sequence(catalog(tags=[(file, "fox") for file in "abc"]), *"abc")
    figures = assessed(truth, table([("b", LEFT, 0.9, FOX), ("c", LEFT, 0.8, DEER)]))
    assert (figures["image_recall"], figures["species_accuracy"], figures["image_precision"]) == (None, None, 0.5)
    assert (figures["event_recall"], figures["event_recall_count"], figures["species_map"]) == (1, 1, 1)
    assert (figures["animals_missed"], figures["animals_missed_count"]) == (0, 1)
    assert keep_threshold(truth, table([("b", LEFT, 0.9, FOX)]), 0.98) == 0.9
    assert assessed(truth, table())["event_recall"] == 0


def test_a_tagged_sequence_is_scored_whole_or_not_at_all():
    truth = one_sequence(catalog(tags=[(file, "fox") for file in "abcd"]), "a", "b")
    assert list(only(truth, truth.images["file"].isin([*"acd"])).images["file"]) == ["c", "d"]


def test_unreviewed_and_unnamed_images_make_no_species_wrong():
    truth = catalog(empty=["calm", "unseen", "blur"], tags=[("pair", "fox"), ("plain", "fox")])
    status = truth.images["file"].map({"unseen": "unreviewed", "blur": "tagged"}).fillna(truth.images["status"])
    truth = replace(truth, images=truth.images.assign(status=status, unnamed=truth.images["file"] == "pair"))
    rows = [(file, LEFT, 0.9, DEER) for file in ("unseen", "blur", "pair")]
    figures = assessed(truth, table([*rows, ("pair", RIGHT, 0.8, FOX), ("plain", LEFT, 0.8, FOX)]))
    assert (figures["image_precision"], figures["image_precision_count"], figures["image_recall"]) == (1, 2, 1)
    assert (figures["species_accuracy_count"], figures["empties_flagged"], figures["empties_flagged_count"]) == (
        1,
        0,
        1,
    )


def test_with_no_true_box_no_box_score_is_measured_though_empty_images_have_false_alarms():
    figures = assessed(catalog(empty=["windy"], tags=[("a", "fox")]), table([("windy", LEFT, 0.9, FOX)]))
    assert figures["map50"] is figures["precision"] is figures["calibration_error"] is None
    assert (figures["image_precision"], figures["empties_flagged"]) == (0, 1)


@pytest.mark.parametrize(("boxes", "metric", "images"), [(5, "species_map_supported", 45), (40, "map50_supported", 40)])
def test_boxes_decide_only_where_half_the_labelled_images_have_them(boxes, metric, images):
    truth = catalog([(f"b{n}", "fox", LEFT) for n in range(boxes)], tags=[(f"t{n}", "fox") for n in range(40)])
    name, value = merit(truth, table([(f"b{n}", LEFT, 0.9, FOX) for n in range(boxes)]))
    assert (name, len(judged(truth).images)) == (metric, images)
    assert value == pytest.approx(boxes / images, abs=0.01)


def test_an_unknown_animal_is_no_class_is_never_right_and_is_counted():
    truth = catalog([("fox", "fox", LEFT), ("shy", "fox", LEFT), ("otter", "otter", LEFT), ("mink", "otter", LEFT)])
    unsure = {UNKNOWN: 0.7, "fox": 0.3}
    detections = table([(file, LEFT, 0.9, FOX if file in ("fox", "mink") else unsure) for file in truth.images["file"]])
    assessor = replace(ASSESSOR, learnt=["fox"])
    expected = {"unknown_boxes": 0.5, "unlearnt_called_unknown": 0.5, "learnt_called_unknown": 0.5}
    expected |= {"species_accuracy": 0.25, "image_recall": 0.25, "image_precision": 0.5}
    for labels, more in ((truth, {"recall": 0.25, "precision": 0.5}), (as_tags(truth), {})):
        result = assessor.assess(labels, detections, ("trans_test",))
        assert {name: result.metrics["trans_test"][name] for name in expected | more} == expected | more
        assert list(result.details["splits"]["trans_test"]["classes"]) == ["fox", "otter"]


def test_the_keep_threshold_is_chosen_on_new_cameras_however_faint_their_animals():
    known, new = (
        catalog(tags=[(f"{s}{n}", "fox") for n in range(count)], split=s)
        for s, count in (("cis_val", 200), ("trans_val", 50))
    )
    faint = [(f"trans_val{n}", LEFT, 0.000123456 * (n + 1), FOX) for n in range(50)]
    detections = pd.concat([table(faint), table([(file, LEFT, 0.9, FOX) for file in known.images["file"]])])
    figures = ASSESSOR.assess(Catalog.concat(known, new), detections, ("trans_val",)).metrics["trans_val"]
    assert (figures["keep_threshold"], figures["animals_kept"]) == (0.000246, 0.98)


def test_draws_worked_out_a_few_at_a_time_are_the_same(monkeypatch):
    truth, detections = survey(0, 40)
    whole = TagScores.of(truth, detections, 0, 100).ap
    monkeypatch.setattr(scores, "_CELLS", 200)
    np.testing.assert_allclose(TagScores.of(truth, detections, 0, 100).ap, whole)
