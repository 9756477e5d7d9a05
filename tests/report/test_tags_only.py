"""The stages after training, on a project whose labels have no box, and with cross-validation."""

import re
import shutil

import pandas as pd
import pytest

import trapline
from tests.conftest import run_stages, small_params
from trapline.data.catalog import VAL_SPLITS, Catalog
from trapline.data.pictures import Pictures
from trapline.evaluation.choice import merit
from trapline.export.verification import Reference, reference_images, verify
from trapline.files import read_json, write_json
from trapline.inference.detector import Detector
from trapline.project.layout import Project
from trapline.report.summary import comparison_lines, headline

AUDIT = {"max_images": 6, "covered": 3, "moved": 6, "pictures": 1, "label_pictures": 1}
PARAMS = small_params(audit=AUDIT, evaluate={"resamples": 100, "max_train_images": 1000})


@pytest.fixture(scope="module")
def project(staged, tmp_path_factory):
    """One val image has the wrong tag, and the folds miss every animal of the first camera."""
    project = Project(tmp_path_factory.mktemp("tags"))
    shutil.copytree(staged.root / "out", project.root / "out")
    write_json(project.params_file, PARAMS.as_dict())
    boxed = Catalog.load(project.path("splits"))
    images, tags = boxed.images.replace({"status": {"boxed": "tagged"}}), boxed.labels
    found = pd.read_parquet(project.path("evaluation", "dinov2") / "detections.parquet")
    right = found[found["box"] == 0].drop_duplicates("file").merge(boxed.in_splits(*VAL_SPLITS).labels)
    right = right[~right["file"].isin(tags.loc[tags["file"].duplicated(), "file"])]
    surest = right.loc[(right["confidence"] * right["probability"]).idxmax()]
    tags.loc[tags["file"] == surest["file"], "label"] = next(s for s in boxed.species if s != surest["label"])
    Catalog(images, boxed.boxes[:0], tags).save(project.path("splits"))
    (project.root / "mistagged").write_text(surest["file"])

    folded = boxed.in_splits("train", *VAL_SPLITS).images
    cameras, model = sorted(folded["camera_id"].unique()), project.path("model", "dinov2")
    write_json(model / "folds.json", {"folds": [cameras[::2], cameras[1::2]]})
    seen = folded.loc[folded["camera_id"] != cameras[0], "file"]
    found[found["file"].isin(seen)].to_parquet(model / "folds.parquet")
    run_stages(project, PARAMS, "evaluate", "audit", "register", "promote", "report")
    return project


def test_the_report_and_the_closing_lines_speak_of_species_and_not_of_boxes(project):
    page = (project.path("report") / "index.html").read_text(encoding="utf-8")
    figures, lines = read_json(project.metrics_file)["dinov2"]["trans_test"], headline(project.root / "out", ["dinov2"])
    assert (figures["map50"], figures["boxes"]) == (None, 0)
    for text in (page, " ".join(lines)):
        assert f"it reports {figures['event_recall']:.0%} of the {figures['event_recall_count']} tagged" in text
    assert "mAP50" not in " ".join(lines) + page.partition('<h2 id="comparison">')[0]
    assert re.search(r"Found and named</h3>\s*<div class=\"shots\"><figure>", page)


def test_the_gate_promotes_on_the_tags_of_trans_val(project):
    promotion = read_json(project.path("promotion") / "promotion.json")
    scored = read_json(project.metrics_file)["dinov2"]["trans_val"]
    assert promotion["verdict"] == "promoted"
    assert promotion["scores"]["metric"].startswith("species_map")
    assert promotion["scores"]["challenger"] == pytest.approx(scored[promotion["scores"]["metric"]])


def test_the_audit_alters_the_models_own_boxes_and_doubts_the_wrong_tag(project):
    folder = project.path("audit", "dinov2")
    audit, first = (
        read_json(folder / "audit.json"),
        pd.read_csv(folder / "labels.csv").query("split != 'train'").iloc[0],
    )
    checks = {check["name"]: check["status"] for check in audit["checks"]}
    assert (audit["boxes_from"], checks["heat_over_chance"], checks["survives_covering"]) == (
        "model",
        "not judged",
        "passed",
    )
    assert (first["problem"], first["file"]) == ("wrong tag", (project.root / "mistagged").read_text())


def test_the_folds_are_scored_as_one_more_split_and_compared(project):
    truth = Catalog.load(project.path("splits")).in_splits("train", *VAL_SPLITS)
    folds = pd.read_parquet(project.path("model", "dinov2") / "folds.parquet")
    figures = read_json(project.metrics_file)["dinov2"]["cross_val"]
    assert figures["species_map"] == pytest.approx(merit(truth, folds, "plain")[1])
    assert figures["interval_over"] == ("cameras" if figures["cameras"] >= 5 else "sequences")
    assert figures["animals_missed"] > 0
    assert "Cross-validated over" in (project.path("report") / "index.html").read_text(encoding="utf-8")
    result = trapline.compare(project=project.root)
    assert result["splits"]["cross_val"]["models"]["dinov2"]["species_map"]["value"] == figures["species_map"]
    assert any("(cross_val)" in line for line in comparison_lines(result))


def test_an_export_is_verified_on_tags(project):
    truth, model = reference_images(Catalog.load(project.path("splits")), 8, 0), project.path("model", "dinov2")
    reference = Reference.of(Detector.load(model), truth, Pictures(project.path("catalog")))
    result = verify(project.path("export", "dinov2") / "fp32", reference, PARAMS.export)
    assert (result["status"], result["metric"], result["map50"]) == ("passed", "species_map", None)
    assert result["score"] == pytest.approx(result["original_score"])
    assert (truth.images["status"] == "empty").sum() <= 2
