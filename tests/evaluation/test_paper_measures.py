"""The R-CNN paper's measures, and the one table that compares detectors by them."""

import time
from types import SimpleNamespace

import pytest

import trapline
from tests.evaluation.surveys import LEFT, RIGHT, catalog, table
from trapline.commands.compare import _add_response_times
from trapline.data.catalog import Catalog
from trapline.data.pictures import pack_pictures
from trapline.evaluation.assessment import Assessor
from trapline.evaluation.comparison import comparison
from trapline.evaluation.entrants import Entrant
from trapline.evaluation.params import EvaluateParams
from trapline.evaluation.response import response_ms
from trapline.files import read_json
from trapline.models.manifest import Inputs, Manifest
from trapline.project.layout import Project
from trapline.report import summary
from trapline.stages.evaluate import evaluate

FOX = {"fox": 1}
TRUTH = catalog(
    [("right", "fox", LEFT), ("misnamed", "fox", LEFT), ("missed", "deer", LEFT)],
    empty=["calm", "still", "windy"],
    tags=[("boxless", "fox")],
)
FOUND = table(
    [("right", LEFT, 0.9, FOX), ("misnamed", LEFT, 0.8, {"deer": 1}), ("missed", LEFT, 0.2, {"deer": 1})]
    + [(file, RIGHT, 0.7, FOX) for file in ("windy", "boxless")]
)
# TP: right. TN: calm, still. FP: misnamed, windy. FN: misnamed, missed. Of four animal images, one is taken for empty.
WORKED = {"accuracy": 3 / 7, "false_negative_rate": 1 / 4}


def test_the_evaluator_and_a_comparison_give_the_worked_figures():
    metrics = Assessor(EvaluateParams(resamples=100), seed=0, threshold=0.5).assess(TRUTH, FOUND).metrics["trans_test"]
    entrant = Entrant(FOUND, frozenset(TRUTH.images["file"]), threshold=0.5)
    compared = comparison(TRUTH, {"one": [entrant]}, 0, 100)["splits"]["trans_test"]["models"]["one"]
    for name, value in WORKED.items():
        assert (metrics[name], compared[name]["value"]) == pytest.approx((value, value))
        assert metrics[f"{name}_low"] < value < metrics[f"{name}_high"]


def test_the_table_puts_one_stage_before_two_and_cis_beside_trans():
    truth = Catalog.concat(TRUTH, catalog([("known", "fox", LEFT)], split="cis_val"))
    files = frozenset(truth.images["file"])
    models = {
        "two": [Entrant(FOUND, files, threshold=0.5, facts={"stages": 2, "parameters": 41e6, "response_ms": 1500})],
        "outside": [Entrant(FOUND, files, species=False)],
        "one": [Entrant(FOUND, files, threshold=0.85, facts={"stages": 1, "parameters": 3e6})],
    }
    heads, *rows = summary.overview(comparison(truth, models, 0, 100))
    one, two, outside = (dict(zip(heads, row, strict=True)) for row in rows)
    assert [two[head] for head in heads[:4]] == ["two", "2", "41.00 M", "1,500 ms"]
    assert (one["Model"], one["Response"], outside["Accuracy, trans_test"]) == ("one", "not measured", "not measured")
    assert [row["False negatives, trans_test"][:5] for row in (one, two)] == ["75.0%", "25.0%"]
    assert (two["mAP50, cis_val"][:5], two["mAP50, trans_test"][:5]) == ("0.000", "0.502")


def test_seeds_of_which_one_names_no_species_have_no_accuracy():
    seeds = [Entrant(FOUND, frozenset(TRUTH.images["file"]), threshold=0.5, species=each) for each in (True, False)]
    compared = comparison(TRUTH, {"mixed": seeds}, 0, 100)["splits"]["trans_test"]["models"]["mixed"]
    assert ("accuracy" in compared, compared["false_negative_rate"]["value"]) == (False, 1 / 4)


def test_a_model_that_cannot_be_run_here_is_compared_without_a_time(tmp_path):
    project, result = Project(tmp_path), {"models": {"grid": {"weights_bytes": 1}}, "notes": []}
    pack_pictures([], project.path("catalog"))
    project.path("evaluation", "grid").mkdir(parents=True)
    TRUTH.save(project.path("evaluation", "grid"))
    about = {"arm": "grid", "classes": ["fox"], "max_side": 64, "data_hash": "", "cameras": []}
    manifest = Manifest(recipe={"family": "grid"}, inputs=Inputs(frame_hw=(32, 32), nms_iou=0.5), **about)
    manifest.save(project.path("model", "grid"))
    _add_response_times(result, project, TRUTH, 0)
    assert "response_ms" not in result["models"]["grid"]
    assert result["notes"][0].startswith("grid was not timed: There is no model family 'grid'")


def test_response_time_is_not_swayed_by_a_cold_start_and_a_slow_model_is_cut_short(monkeypatch):
    clock = []
    monkeypatch.setattr(time, "perf_counter", lambda: sum(clock))
    detector = SimpleNamespace(detect=clock.extend)
    assert response_ms(detector, [2, 0.03, 0.01, 0.02, 0.025]) == 25
    assert response_ms(detector, [30, 1, 1]) == 30_000


def test_response_time_is_in_the_metrics_when_asked_for_and_always_in_a_comparison(trained, tmp_path):
    assert read_json(trained.path("evaluation", "dinov2") / "metrics.json")["trans_test"]["response_ms"] is None
    params = EvaluateParams(timed_images=2, resamples=100, max_train_images=0)
    evaluate(
        params, 0, trained.path("catalog"), trained.path("splits"), trained.path("model", "dinov2"), None, tmp_path
    )
    assert read_json(tmp_path / "metrics.json")["trans_test"]["response_ms"] > 0
    result = trapline.compare(project=trained.root, out=tmp_path / "page.html")
    heads, row = summary.overview(result)
    assert (heads[1:5], row[1]) == (["Stages", "Parameters", "Size", "Response"], "2")
    assert row[4] in (tmp_path / "page.html").read_text(encoding="utf-8")
