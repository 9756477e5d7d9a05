import csv

import numpy as np
import pandas as pd
import pytest

from tests.audit.scenes import SPECIES, Spotter, coloured_square, subject_of, write_survey
from trapline.audit.examination import examine_labels
from trapline.audit.gallery import Gallery
from trapline.audit.params import AuditParams
from trapline.audit.suspects import rank_labels, write_labels
from trapline.data.boxes import XYXY
from trapline.data.catalog import Catalog
from trapline.data.detections import UNKNOWN, Found, detections_table

BOX, ELSEWHERE = [0.1, 0.1, 0.5, 0.5], [0.6, 0.6, 0.9, 0.9]
NOTHING = detections_table([], [], SPECIES)


def truth(*files, label="boar", status="boxed"):
    images = pd.DataFrame({"file": files, "split": "train", "location": "fen", "status": status})
    boxes = pd.DataFrame([(file, label, *BOX) for file in files], columns=["file", "label", *XYXY])
    return Catalog(images, boxes, boxes[["file", "label"]].head(0))


def detected(file, box, confidence, probabilities, classes=SPECIES):
    found = Found(np.array([box]), np.array([confidence]), np.array([probabilities]), np.zeros(1, int))
    return detections_table([file], [found], classes)


def held_out(**probabilities):
    rows = [(f, *BOX, "boar", s, p) for f, each in probabilities.items() for s, p in zip(SPECIES, each, strict=True)]
    return pd.DataFrame(rows, columns=["file", *XYXY, "given_label", "label", "probability"])


def test_held_out_classifiers_overrule_a_detector_that_repeats_its_labels():
    memorised = pd.concat(detected(file, BOX, 0.99, [0.98, 0.01, 0.01]) for file in "abc")
    opinions = held_out(a=[0.9, 0.1, 0], b=[0.3, 0.3, 0.4], c=[0.02, 0.18, 0.8])
    ranked = rank_labels(truth(*"abc"), memorised, opinions, 0.5)
    assert ranked[["rank", "file", "likely_label"]].to_numpy().tolist() == [
        [1, "c", "hare"],
        [2, "b", "hare"],
        [3, "a", "fox"],
    ]
    assert ranked["suspicion"].tolist() == pytest.approx([0.8 / 0.82, 0.4 / 0.7, 0.1], abs=1e-4)


def test_a_label_outside_a_detections_top_species_is_suspect():
    classes = ["boar", *"uvwxyz"]
    ranked = rank_labels(truth("a"), detected("a", BOX, 0.8, [0, 0.9, 0.04, 0.03, 0.02, 0.01, 0], classes), None, 0.5)
    assert ranked["suspicion"].tolist() == pytest.approx([0.8 * 0.9 / 0.91], abs=1e-4)


@pytest.mark.parametrize(
    ("box", "confidence", "status", "missing"),
    [
        (ELSEWHERE, 0.9, "boxed", 1),
        (ELSEWHERE, 0.4, "boxed", 0),
        (ELSEWHERE, 0.9, "tagged", 0),
        ([0.1, 0.1, 0.2, 0.2], 0.9, "boxed", 0),
    ],
)
def test_a_box_is_missing_only_where_a_sure_detection_lies_on_known_background(box, confidence, status, missing):
    ranked = rank_labels(truth("a", status=status), detected("a", box, confidence, [0.1, 0.8, 0.1]), None, 0.5)
    assert ranked["problem"].tolist() == ["missing box"] * missing


def test_nothing_to_judge_gives_a_list_with_only_its_header(tmp_path):
    write_labels(rank_labels(truth("a"), NOTHING, None, 0.5), tmp_path / "labels.csv")
    assert pd.read_csv(tmp_path / "labels.csv").shape == (0, 13)


def test_users_text_stays_text_in_a_spreadsheet(tmp_path):
    file, label = '=1+1,"x".jpg', "@rådyr"
    ranked = rank_labels(truth(file, label=label), detected(file, BOX, 1, [0.1, 0.9], [label, "-fox"]), None, 0.5)
    write_labels(ranked, tmp_path / "labels.csv")
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig", newline="") as stream:
        (row,) = csv.DictReader(stream)
    assert [row["file"], row["given_label"], row["likely_label"]] == [f"'{file}", f"'{label}", "'-fox"]


def test_mistakes_in_train_images_that_evaluation_skipped_lead_the_list_with_pictures(tmp_path):
    catalog = write_survey(tmp_path, coloured_square)
    catalog.boxes.loc[catalog.boxes["file"].isin(["train/0.jpg", "trans_test/0.jpg"]), "label"] = "fox"
    catalog.images.loc[catalog.images["file"] == "train/4.jpg", "status"] = "empty"
    Catalog(catalog.images, catalog.boxes[catalog.boxes["file"] != "train/4.jpg"], catalog.tags).save(tmp_path)
    gallery = Gallery(subject_of(Spotter(), tmp_path), set(), tmp_path)
    labels = examine_labels(gallery, AuditParams(), NOTHING, None, seed=0)
    assert (labels["judged"], labels["suspects"]) == (24, 2)
    assert {picture["file"]: picture["caption"][3:].partition(" (")[0] for picture in labels["pictures"]} == {
        "train/0.jpg": "Labelled fox, looks like boar",
        "train/4.jpg": "No box on this fox",
    }


def test_a_sequences_tag_is_doubted_by_its_surest_frame_alone_and_never_for_being_unknown():
    images = truth("a", "b", "c", status="tagged").images.assign(sequence=["burst", "burst", "lone"])
    tags = pd.DataFrame({"file": images["file"], "label": "boar", "by_sequence": [True, True, False]})
    labels = ["boar", "fox", UNKNOWN]
    rows = [("a", 0.3, [0.1, 0.9, 0]), ("b", 0.9, [0.9, 0.1, 0]), ("c", 0.9, [0.05, 0.15, 0.8])]
    detections = pd.concat(detected(file, BOX, sure, chances, labels) for file, sure, chances in rows)
    ranked = rank_labels(Catalog(images, truth().boxes, tags), detections, None, 0.5)
    assert ranked[["file", "problem", "likely_label"]].to_numpy().tolist() == [[f, "wrong tag", "fox"] for f in "cb"]
    assert list(ranked["suspicion"]) == pytest.approx([0.9 * 0.75, 0.9 * 0.1], abs=1e-4)
