import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from tests.audit.scenes import SIZES, Spotter, coloured_square, examine, subject_of, write_survey
from trapline.audit.params import AuditParams
from trapline.audit.verdict import judge
from trapline.data.decoding import decode
from trapline.evaluation.sampling import spread


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    write_survey(folder, coloured_square)
    return folder


@pytest.fixture(scope="module")
def audits(survey):
    return {habit: examine(subject_of(Spotter(habit), survey), survey / habit) for habit in ("animal", "banner")}


def statuses(findings):
    return {check["name"]: check["status"] for check in findings["checks"]}


def test_a_model_that_looks_at_the_animal_passes_every_check(audits):
    findings = json.loads(json.dumps(audits["animal"], allow_nan=False))
    assert (findings["status"], findings["reasons"], findings["warnings"]) == ("passed", [], [])
    assert set(statuses(findings).values()) == {"passed"}
    trans = findings["sides"]["trans"]
    assert trans["chance"]["value"] == pytest.approx(1 / 16)
    assert trans["heat_in_box"]["value"] > 0.8
    assert (trans["pointing"]["value"], trans["pointing"]["count"]) == (1, 24)
    assert (trans["survives_covering"]["value"], trans["survives_covering"]["count"]) == (0, 12)
    assert 0 < trans["survives_covering"]["high"] < 0.25


@pytest.mark.parametrize("grouping", ["splits", "cameras", "classes"])
def test_each_breakdown_counts_every_detection_once(audits, grouping):
    assert sum(figures["detections"] for figures in audits["animal"][grouping].values()) == sum(SIZES.values())


def test_a_model_that_reads_the_banner_fails_though_it_names_every_animal(audits):
    findings = audits["banner"]
    assert findings["status"] == "failed"
    assert [name for name, status in statuses(findings).items() if status == "failed"] == ["follows_surroundings"]
    assert "100% of moved animals" in findings["reasons"][0]
    assert findings["banners"]["cis-0"] == pytest.approx({"top": 1 / 8, "bottom": 0}, abs=0.01)
    assert findings["cameras"]["cis-0"]["banner_flagged"]["value"] == 1
    assert "Camera cis-0: heat on the info banner" in findings["warnings"][0]


def test_a_model_that_fires_where_animals_usually_stand_fails(tmp_path):
    write_survey(tmp_path, partial(coloured_square, place=(24, 32)))
    findings = examine(subject_of(Spotter("place"), tmp_path), tmp_path / "out")
    assert findings["status"] == statuses(findings)["survives_covering"] == "failed"


def test_a_model_whose_heat_misses_the_labelled_animals_fails_at_its_own_layer_only(survey, tmp_path):
    subject = subject_of(Spotter(), survey)
    elsewhere = subject.catalog.boxes.assign(x1=0.5, y1=0.15, x2=1.0, y2=0.3)
    subject = replace(subject, catalog=replace(subject.catalog, boxes=elsewhere))
    assert statuses(examine(subject, tmp_path))["heat_over_chance"] == "failed"
    named = examine(subject, tmp_path, layer="0")
    assert (statuses(named)["heat_over_chance"], list(named["layers_used"])) == ("not judged", ["layers.0"])


def test_the_test_splits_have_no_say(audits, survey, tmp_path):
    subject = subject_of(Spotter("banner"), survey)
    findings = examine(replace(subject, catalog=subject.catalog.in_splits("train", "cis_val", "trans_val")), tmp_path)
    assert findings["checks"] == audits["banner"]["checks"]


def test_a_model_that_finds_nothing_is_not_passed(survey, tmp_path):
    network = Spotter()
    network.layers[0].weight.zero_()
    findings = examine(subject_of(network, survey), tmp_path)
    assert findings["status"] == "unsupported"
    assert findings["splits"]["trans_val"]["heat_in_box"] is None
    assert all("not found" in picture["caption"] for picture in findings["pictures"])


@pytest.mark.parametrize(("low", "status"), [(0.19, "passed"), (0.21, "failed"), (None, "unsupported")])
def test_a_check_fails_only_when_its_whole_interval_is_past_the_limit(low, status):
    figures = {"images": 9, "detections": 9, "heat_over_chance": None, "survives_covering": None}
    figures["follows_surroundings"] = {"value": 0.5, "low": low, "high": 0.8, "count": 9}
    assert judge(figures, AuditParams(), judge_heat=True)["status"] == status


def test_arms_are_pictured_on_the_same_images(audits, survey):
    animal, banner = ([picture["file"] for picture in findings["pictures"]] for findings in audits.values())
    assert animal == banner
    assert len(animal) == len(SIZES)
    pictures = [each for kind in ("pictures", "feature_maps", "moved_pictures") for each in audits["animal"][kind]]
    assert len({picture["path"] for picture in pictures}) == 5 + 10 + 4
    assert all(decode((survey / "animal" / picture["path"]).read_bytes()).shape[0] == 640 for picture in pictures)


@pytest.mark.parametrize("person_is", ["labelled", "detected"])
def test_no_picture_shows_a_person(tmp_path, person_is):
    with_person, without = ["boar", "fox", "person"], ["boar", "fox", "hare"]
    labels, classes = (with_person, without) if person_is == "labelled" else (without, with_person)
    boxes = write_survey(tmp_path, coloured_square, species=labels).boxes
    findings = examine(subject_of(Spotter(), tmp_path, classes), tmp_path / "out", pictures=4)
    pictures = [each for kind in ("pictures", "feature_maps", "moved_pictures") for each in findings[kind]]
    assert len(pictures) == len(list((tmp_path / "out").rglob("*.jpg"))) > 10
    assert not {picture["file"] for picture in pictures} & set(boxes["file"][boxes["label"] == labels[2]])


def test_the_sample_takes_turns_among_cameras_whatever_the_order_of_rows(survey):
    images = subject_of(Spotter(), survey).catalog.images
    chosen = spread(images, 0)
    assert chosen["location"].head(6).nunique() == 6
    assert spread(images.iloc[::-1], 0)["file"].tolist() == chosen["file"].tolist()
    assert not np.array_equal(spread(images, 1)["file"], chosen["file"])


def test_a_layer_can_be_named_for_one_arm():
    params = AuditParams(layer={"yolov8s": 21})
    assert (params.layer_of("yolov8s"), params.layer_of("dinov2")) == ("21", None)
