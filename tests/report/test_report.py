import base64
import contextlib
import io
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
from PIL import Image

import trapline
from tests.conftest import run_stages, small_params
from trapline.data.catalog import SPLITS, TRANS_SPLITS, Catalog
from trapline.data.privacy import write_people
from trapline.evaluation.scores import average_precision
from trapline.files import read_json, write_json
from trapline.project.layout import Project
from trapline.project.random_split import shuffled
from trapline.report.summary import headline


def page_of(project):
    return (project.path("report") / "index.html").read_text(encoding="utf-8")


def scored_again(project, change):
    """The page after `change(catalog)`, with the same model."""
    change(Catalog.load(project.path("splits"))).save(project.path("splits"))
    run_stages(project, small_params(), "evaluate", "report")
    return page_of(project)


@pytest.fixture
def copy(staged, tmp_path):
    shutil.copytree(staged.root / "out", tmp_path / "out")
    shutil.copy(staged.params_file, tmp_path)
    return Project(tmp_path)


def test_the_metrics_are_those_of_the_saved_detections(staged):
    metrics, truth = read_json(staged.metrics_file)["dinov2"], Catalog.load(staged.path("splits"))
    detections = pd.read_parquet(staged.path("evaluation", "dinov2") / "detections.parquet")
    assert tuple(metrics) == SPLITS
    for split, figures in metrics.items():
        assert figures["map50_95"] == pytest.approx(average_precision(truth.in_splits(split), detections).map50_95)
        assert figures["map50_95_low"] < figures["map50_95"] < figures["map50_95_high"]


def test_the_page_opens_with_the_answer_and_needs_no_network(staged):
    page, figures = page_of(staged), read_json(staged.metrics_file)["dinov2"]["trans_test"]
    assert page.index("How good is it") < page.index(f"it finds {figures['agnostic_recall']:.0%}") < page.index("<h2")
    assert "drawn sample pictures" in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert not re.search(r"<script|<link|url\(|@import", page)
    pictures = [Image.open(io.BytesIO(base64.b64decode(data))) for data in re.findall(r'base64,([^"]+)"', page)]
    assert len(pictures) > 10
    assert not any(picture.getexif() for picture in pictures)


@pytest.mark.parametrize("by", ["label", "detection", "locate"])
def test_no_picture_of_a_person_is_shown(copy, by):
    shown = set(re.findall(r"survey/[\w/-]+\.jpg(?=</figcaption>)", page_of(copy)))
    assert len(shown) > 10
    if by == "label":
        catalog = Catalog.load(copy.path("splits"))
        replace(catalog, tags=pd.DataFrame({"file": sorted(shown), "label": "Hiker"})).save(copy.path("splits"))
    elif by == "locate":
        write_people(copy.path("located"), shown)
    else:
        path = copy.path("evaluation", "dinov2") / "detections.parquet"
        found = pd.read_parquet(path)
        people = pd.DataFrame(
            {"file": sorted(shown), "box": 99, "confidence": 0.1, "label": "person", "probability": 1}
        )
        pd.concat([found, people.assign(x1=0, y1=0, x2=0.1, y2=0.1)]).to_parquet(path)
    run_stages(copy, small_params(), "report")
    assert not [file for file in shown if f"{file}</figcaption>" in page_of(copy)]


def test_names_from_the_data_stay_text(copy):
    def hostile(catalog):
        images, boxes = catalog.images, catalog.boxes
        images = images.assign(location='"><script>' + images["location"])
        return replace(catalog, images=images, boxes=boxes.assign(label="<script>" + boxes["label"]))

    page = scored_again(copy, hostile)
    assert "&lt;script&gt;" in page
    assert "<script" not in page


@pytest.mark.parametrize("gone", [TRANS_SPLITS, SPLITS[1:]])
def test_with_no_camera_held_out_it_says_there_is_no_trans_score(copy, gone):
    page = scored_again(copy, lambda catalog: catalog.where(~catalog.images["split"].isin(gone)))
    assert "there is no trans score" in page
    assert "there is no trans score" in " ".join(headline(copy.root / "out", ["dinov2"]))
    assert read_json(copy.metrics_file)["dinov2"]["trans_test"]["map50"] is None


def test_two_arms_stand_side_by_side_and_one_that_finds_nothing_is_worse(copy):
    shutil.copytree(copy.path("arms") / "dinov2", copy.path("arms") / "yolov8s")
    path = copy.path("evaluation", "yolov8s") / "detections.parquet"
    pd.read_parquet(path)[:0].to_parquet(path)
    run_stages(copy, small_params(active=["dinov2", "yolov8s"]), "report")
    rows = re.findall(r'<div class="shots row">.*?</figure>\s*</div>', page_of(copy), re.DOTALL)
    assert rows
    for row in rows:
        first, second = re.findall(r"survey/[\w/-]+\.jpg", row)
        assert first == second
    assert '<span class="status worse">' in page_of(copy)
    result = trapline.compare(["dinov2", "yolov8s"], project=copy.root)
    assert result["splits"]["trans_test"]["models"]["yolov8s"]["verdict"] == "worse"


def test_an_mlflow_run_scores_as_the_arm_that_it_records(staged, tmp_path):
    run_id = next(staged.root.glob("mlruns/*/*/artifacts/evaluation")).parents[1].name
    result = trapline.compare(["dinov2", run_id], out=tmp_path / "page.html", project=staged.root)
    arm, run = result["splits"]["trans_test"]["models"].values()
    assert arm["map50_95"] == run["map50_95"]
    assert run["verdict"] == "no difference"
    with pytest.raises(trapline.TraplineError, match="no scored run"):
        trapline.compare(["0" * 32], out=tmp_path / "page.html", project=staged.root)


def test_a_random_split_keeps_the_sizes_and_trains_on_the_held_out_cameras(staged):
    honest = Catalog.load(staged.path("splits"))
    before, after = (each.in_splits("train").images for each in (honest, shuffled(honest, 0)))
    assert len(after) == len(before)
    assert set(after["location"]) & set(honest.in_splits("trans_test").images["location"])


def test_compare_measures_a_random_split_and_leaves_the_project_alone(copy):
    params = small_params().as_dict()
    params["arms"]["dinov2"]["epochs"] = 1
    write_json(copy.params_file, params)
    with contextlib.chdir(copy.root):
        flattery = trapline.compare(random_split=True)["random_split"]
    assert flattery["trans"]["value"] == read_json(copy.metrics_file)["dinov2"]["trans_test"]["map50"]
    assert flattery["difference"]["value"] == pytest.approx(flattery["random"]["value"] - flattery["trans"]["value"])
    assert "A random split flatters it by" in (copy.root / "out" / "comparison.html").read_text(encoding="utf-8")
    assert not [*copy.root.glob("mlflow.db"), *copy.private.glob("random-split-*")]


def test_the_closing_lines_import_nothing_heavy():
    code = "import sys, trapline.report.summary; sys.exit(bool({'numpy', 'pandas', 'jinja2'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
