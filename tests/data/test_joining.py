"""Boxes and a table, read together."""

import json

import pandas as pd
import pytest

from tests.data.surveys import BOX, write_coco, write_image
from tests.data.test_exports import FILES, export, tags_of
from tests.data.test_formats import read, write_csv
from trapline.data.joining import one_name_each

FOX = {"file": FILES[0], "label": "fox", "bbox": BOX}


@pytest.fixture
def folder(tmp_path):
    for file in FILES:
        write_image(tmp_path / file)
    return tmp_path


def coco(folder):
    """Each of these lists every image, and boxes the first."""
    write_coco(folder, [FOX, *({"file": file} for file in FILES[1:])], images=False)
    document = json.loads((folder / "labels.json").read_text())
    document["categories"] = [each for each in document["categories"] if each["name"] != "empty"]
    (folder / "labels.json").write_text(json.dumps(document))


def yolo(folder):
    (folder / "classes.txt").write_text("fox")
    for file in FILES:
        (folder / file).with_suffix(".txt").write_text("0 0.3 0.5 0.4 0.5" * (file == FILES[0]))


def voc(folder):
    fox = "<object><name>fox</name><bndbox><xmin>8</xmin><ymin>9</ymin><xmax>40</xmax><ymax>30</ymax></bndbox></object>"
    for file in FILES:
        (folder / file).with_suffix(".xml").write_text(f"<annotation>{fox * (file == FILES[0])}</annotation>")


@pytest.mark.parametrize("write", [coco, yolo, voc])
@pytest.mark.parametrize(
    ("species", "statuses"),
    [
        (["fox", "", "", "empty", "", ""], "boxed empty empty empty empty empty"),
        (["fox", "deer", "", "empty", "", ""], "boxed tagged empty empty empty empty"),
        (["fox", "deer", "deer", "empty", "", ""], "boxed tagged tagged empty unreviewed unreviewed"),
    ],
)
def test_a_tag_outweighs_the_lack_of_a_box(folder, write, species, statuses):
    write(folder)
    export(folder, Species=species)
    assert read(folder).images["status"].tolist() == statuses.split()


@pytest.mark.parametrize("placed", [False, True])
@pytest.mark.parametrize("columns", [{"Person": ["true"] + ["false"] * 5}, {"Species": ["fox; hiker"] + ["fox"] * 5}])
def test_a_boxed_image_whose_row_shows_a_person_is_flagged_and_stays_boxed(folder, columns, placed):
    place = {"location": "a", "seq_id": "1"} if placed else {}
    write_coco(folder, [FOX | place | {"file": file} for file in FILES], images=False)
    export(folder, **columns)
    images = read(folder).images
    assert (images["person"].tolist(), set(images["status"])) == ([True] + [False] * 5, {"boxed"})


def test_a_counter_is_a_flag(folder):
    export(folder, Species=["dog"] * 6, Human=[0, 1, 2, 12, "", 0], Vehicle=[0, 0, 0, 0, 0, 3])
    assert tags_of(read(folder)) == [["dog"], *[["dog", "person"]] * 3, ["dog"], ["dog", "vehicle"]]


@pytest.mark.parametrize("own", [{}, {"seq_id": "s", "location": "7"}])
@pytest.mark.parametrize(
    ("columns", "sequences"),
    [({"Episode": "1:1|2 1:2|2 2:1|1 1:1|3 1:2|3 1:3|3".split()}, [0, 0, 1, 2, 2, 2]), ({}, [0, 0, 0, 1, 1, 1])],
)
def test_a_bursts_boxed_and_tagged_frames_are_one_sequence(folder, own, columns, sequences):
    write_coco(folder, [FOX | own], images=False)
    export(folder, Species=["fox"] * 6, **columns)
    assert read(folder).images["sequence"].factorize()[0].tolist() == sequences


@pytest.mark.parametrize(
    ("own", "first_row", "named", "cameras"),
    [
        ("7", 0, True, ["7", "S"]),
        ("7", 1, True, ["7", "S"]),
        ("7", 0, False, ["7", "south"]),
        (None, 1, True, ["N", "S"]),
    ],
)
def test_a_camera_has_one_name_in_boxes_and_tags(folder, own, first_row, named, cameras):
    write_coco(folder, [FOX | {"location": own}], images=False)
    rows = [{"file": file, "species": "fox"} | ({"camera": file[0].upper()} if named else {}) for file in FILES]
    write_csv(folder / "tags.csv", rows[first_row:])
    assert read(folder).images["location"].tolist() == [cameras[0]] * 3 + [cameras[1]] * 3


def test_names_are_merged_only_where_an_image_could_belong_to_either():
    ours = pd.Series(["a", "b", None, "b", None, "c", "d", None], dtype="str")
    theirs = pd.Series(["x", "x", "x", "y", "y", "z", "z", "w"], dtype="str")
    assert one_name_each(ours, theirs).tolist() == list("aaaaacdw")
