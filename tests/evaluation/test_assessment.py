import json
import tarfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.evaluation.surveys import LEFT, RIGHT, catalog, survey, table
from trapline.data.catalog import SPLITS, Catalog
from trapline.data.reading import read_labels
from trapline.evaluation.assessment import Assessor
from trapline.evaluation.comparison import comparison
from trapline.evaluation.entrants import Entrant
from trapline.evaluation.lost import CAUSES, lost_ap
from trapline.evaluation.operating import keep_threshold
from trapline.evaluation.params import EvaluateParams
from trapline.evaluation.resampling import Resampling
from trapline.evaluation.scores import Scores
from trapline.evaluation.selection import scored_images
from trapline.evaluation.thesis import is_cct20, thesis_scores
from trapline.models.manifest import Inputs, Manifest, camera_hash
from trapline.report import summary
from trapline.report.page import render

ASSESSOR = Assessor(EvaluateParams(resamples=100), seed=0, threshold=0.5)
GRAZING = (0.25, 0.1, 0.55, 0.5)


def test_a_worked_survey_gives_the_figures_counted_by_hand():
    boxes = [("right", "fox", LEFT), ("misnamed", "fox", LEFT), ("missed", "deer", LEFT), ("road", "car", LEFT)]
    truth = catalog(boxes, empty=["calm", "windy"], tags=[("unboxed", "fox")])
    fox = {"fox": 1}
    found = [("right", LEFT, 0.95, fox), ("misnamed", LEFT, 0.85, {"deer": 1}), ("missed", LEFT, 0.2, {"deer": 1})]
    detections = table([*found, ("windy", RIGHT, 0.65, fox), ("unboxed", LEFT, 0.9, fox)])
    result = ASSESSOR.assess(truth, detections)
    test = result.metrics["trans_test"]
    expected = {"precision": 1 / 3, "recall": 1 / 4, "agnostic_precision": 2 / 3, "agnostic_recall": 2 / 4}
    expected |= {"animals_missed": 1 / 4, "empties_flagged": 1 / 2, "calibration_error": (0.05 + 0.15 + 0.65) / 3}
    assert {name: test[name] for name in expected} == pytest.approx(expected)
    assert (test["images"], test["unboxed_images"], test["animals_missed_count"]) == (7, 1, 4)
    pairs = {(cell["truth"], cell["predicted"]) for cell in result.details["splits"]["trans_test"]["confusion"]}
    assert pairs == {("fox", "fox"), ("fox", "deer"), ("deer", None), ("car", None), (None, "fox")}


def test_a_split_with_no_images_is_there_and_not_measured():
    result = ASSESSOR.assess(*survey(0))
    json.dumps(result.details, allow_nan=False)
    assert tuple(result.metrics) == SPLITS
    assert set(result.metrics["cis_val"].values()) == {None, 0, "sequences"}
    assert result.metrics["cis_val"]["map50"] is result.metrics["trans_test"]["cis_trans_gap"] is None


@pytest.mark.parametrize(
    ("cause", "second"),
    [
        ("missed", []),
        ("loose", [("b", GRAZING, 0.8, {"fox": 1})]),
        ("species", [("b", LEFT, 0.8, {"deer": 1})]),
        ("false_alarms", [("b", LEFT, 0.8, {"fox": 1}), ("b", RIGHT, 0.95, {"fox": 1})]),
    ],
)
def test_one_kind_of_error_gets_all_the_blame(cause, second):
    truth = catalog([("a", "fox", LEFT), ("b", "fox", LEFT)])
    scores = Scores(truth, table([("a", LEFT, 0.9, {"fox": 1}), *second]), Resampling.none(truth.images))
    lost = 1 - scores.estimate("map50").value
    assert lost > 0.3
    blame = {name: figure.value for name, figure in lost_ap(scores).items()}
    assert blame == pytest.approx(dict.fromkeys(CAUSES, 0) | {cause: lost})


@settings(max_examples=8)
@given(st.integers(0, 10**6))
def test_the_four_losses_add_up_to_what_is_lost(seed):
    truth, detections = survey(seed, images=40, skill=0.5)
    scores = Scores(truth, detections, Resampling.none(truth.images))
    assert sum(each.value for each in lost_ap(scores).values()) == pytest.approx(1 - scores.draws("map50_supported")[0])


def test_the_keep_threshold_is_the_highest_that_keeps_the_share_and_ignores_test_images():
    val = catalog([(f"v{n}", "fox", LEFT) for n in range(100)], split="trans_val")
    test = catalog([("faint", "fox", LEFT)], empty=["calm", "windy"])
    rows = [(f"v{n}", LEFT, 0.25 + n / 256, {"fox": 1}) for n in range(100)]
    detections = table([*rows, ("faint", LEFT, 0.01, {"fox": 1}), ("windy", LEFT, 0.3, {"fox": 1})])
    result = ASSESSOR.assess(Catalog.concat(val, test), detections, ("trans_val", "trans_test"))
    assert result.details["keep_threshold"] == 0.257
    assert result.metrics["trans_val"]["animals_kept"] == 0.98
    assert (result.metrics["trans_test"]["animals_kept"], result.metrics["trans_test"]["empties_removed"]) == (0, 0.5)
    assert keep_threshold(val, table(rows[3:]), 0.98) == 0


def test_no_trans_score_on_a_trained_camera_and_a_stable_part_of_train():
    trans, train = survey(0, 9)[0], survey(0, 60, split="train")[0]
    inputs = Inputs(frame_hw=(8, 8), nms_iou=0.5)
    cameras = [camera_hash("camera-1")]
    manifest = Manifest(arm="a", recipe={}, classes=[], inputs=inputs, max_side=8, data_hash="", cameras=cameras)
    assert set(scored_images(trans, manifest, 20, 0)[0].images["location"]) == {"camera-0", "camera-2"}
    fewer, more = (
        scored_images(each, manifest, 20, 0)[0].images for each in (train.where(train.images.index < 55), train)
    )
    assert len(fewer) == len(more) == 20
    assert len(set(fewer["file"]) & set(more["file"])) >= 15


def test_the_thesis_protocol_drops_empties_weak_boxes_and_doubles_and_counts_the_tail():
    truth = catalog([("a", "fox", LEFT), ("b", "fox", LEFT)], empty=["calm"])
    boxes = [("a", LEFT, 0.9), ("a", LEFT, 0.8), ("b", LEFT, 0.24), ("calm", LEFT, 0.99)]
    figures = thesis_scores(truth, table([(*box, {"fox": 1}) for box in boxes]), 0, 100)
    assert figures["thesis_map50"].value == pytest.approx(np.trapezoid([1, 1, 0], [0, 0.5, 1]), abs=0.003)


def test_published_figures_appear_only_on_the_whole_official_split(real_data, tmp_path):
    with tarfile.open(real_data / "cct20-annotations" / "eccv_18_annotations.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    truth = read_labels(tmp_path, pictures=False)
    cars = truth.boxes.query("label == 'car'")
    detections = cars.assign(box=range(len(cars)), confidence=0.9, probability=1.0)
    result = comparison(truth, {"yolov8s": [Entrant(detections, frozenset(truth.images["file"]))]}, 0, resamples=20)
    cell, classes = result["published"]["yolov8s"]["trans_test"], truth.in_splits("trans_test").classes
    assert cell["published"] == 0.52
    assert cell["measured"]["value"] == pytest.approx(1 / len(classes), abs=1e-3)
    assert "0.541" in "".join(summary.comparison_lines(result))
    assert "0.541" in render("compare.html", comparison=result, summary=summary, standalone=True)
    assert not is_cct20(read_labels(real_data / "cct20-mini", pictures=False))
