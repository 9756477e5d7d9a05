"""What a tag means, through the stage, with a results file as the finder."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.data.surveys import BOX, write_coco
from trapline.data.catalog import Catalog
from trapline.data.contact_sheet import write_machine_boxes
from trapline.data.params import IngestParams
from trapline.data.pictures import Pictures
from trapline.data.privacy import read_people
from trapline.data.reading import ingest_data
from trapline.errors import TraplineError
from trapline.files import read_json
from trapline.locating import plan
from trapline.locating.choosing import Bars
from trapline.locating.finders import Finder, Finders
from trapline.locating.params import LocateParams
from trapline.stages.locate import locate
from trapline.store import Store

LEFT, RIGHT, HEAD = [0.1, 0.2, 0.2, 0.4], [0.6, 0.2, 0.3, 0.4], [0.1, 0.2, 0.1, 0.1]
ANIMAL, PERSON, VEHICLE = "123"


def image(name, *labels, found=(), sequence=None, **more):
    """`found` is (box, confidence) or (box, confidence, category); None leaves the image out of the results."""
    record = {"file": f"{name}.jpg", "location": "fen", "seq_id": sequence or name, **more}
    return {"record": record, "labels": labels, "found": found}


@pytest.fixture
def run(tmp_path):
    def located(*images, held_out=(), **settings):
        folder = tmp_path / "data/survey"
        write_coco(folder, [each["record"] for each in images])
        labels = read_json(folder / "labels.json")
        names = sorted({label for each in images for label in each["labels"]})
        labels["categories"] = [{"id": number, "name": name} for number, name in enumerate(names)]
        for number, each in enumerate(images):
            record = each["record"]
            if "pixels" in record:
                Image.fromarray(record["pixels"]).save(folder / record["file"])
            extras = {key: record[key] for key in ("bbox", "sequence_level_annotation") if key in record}
            for label in each["labels"]:
                annotation = {"id": len(labels["annotations"]), "image_id": number, "category_id": names.index(label)}
                labels["annotations"].append(annotation | extras)
        (folder / "labels.json").write_text(json.dumps(labels))
        results = [
            {
                "file": "D:\\cards\\survey\\" + each["record"]["file"],
                "detections": [
                    {"bbox": box, "conf": conf, "category": kind[0] if kind else ANIMAL}
                    for box, conf, *kind in each["found"]
                ],
            }
            for each in images
            if each["found"] is not None
        ]
        categories = {ANIMAL: "animal", PERSON: "person", VEHICLE: "vehicle"}
        (tmp_path / "md.json").write_text(json.dumps({"images": results, "detection_categories": categories}))

        catalog = ingest_data(tmp_path / "data", IngestParams(), tmp_path / "catalog")
        outside = catalog.images["file"].isin([f"survey/{name}.jpg" for name in held_out])
        catalog.images["split"] = np.where(outside, "cis_val", "train")
        catalog.save(tmp_path / "splits")
        params = LocateParams(**{"source": str(tmp_path / "md.json")} | settings)
        locate(params, 0, tmp_path / "catalog", tmp_path / "splits", Store(tmp_path / "store", 10**8), tmp_path / "out")
        return Catalog.load(tmp_path / "out")

    return located


def taught(train):
    """What training sees: each image's labels, an empty list for a background."""
    train = train.fully_labelled()
    labels = train.boxes.groupby("file")["label"].agg(list)
    return {file[len("survey/") : -len(".jpg")]: labels.get(file, []) for file in train.images["file"]}


def test_only_an_image_whose_tag_names_everything_in_it_is_taught(run, tmp_path):
    sure = [(LEFT, 0.9)]
    train = run(
        image("one", "fox", found=sure),
        image("pair", "fox", found=[*sure, (RIGHT, 0.8)]),
        image("head", "fox", found=[*sure, (HEAD, 0.8)]),
        image("faint", "fox", found=[(LEFT, 0.12)]),
        image("empty", "empty", found=sure),
        image("untagged", found=sure),
        image("two species", "fox", "deer", found=[*sure, (RIGHT, 0.8)]),
        image("unknown", "unknown", found=sure),
        image("coarse", "mammal", found=sure),
        image("fox and unknown", "fox", "unknown", found=sure),
        image("nothing", "fox", found=[(LEFT, 0.02)]),
        image("unlisted", "fox", found=None),
        image("maybe two", "fox", found=[*sure, (RIGHT, 0.3)]),
        image("held out", "fox", found=sure),
        held_out=["held out"],
    )
    assert taught(train) == {"one": ["fox"], "pair": ["fox", "fox"], "head": ["fox"], "faint": ["fox"], "empty": []}
    summary = read_json(tmp_path / "out/located.json")
    assert summary["left_out"] == {
        "an unknown or coarse label": 3,
        "several species": 1,
        "nothing found": 1,
        "not searched": 1,
        "maybe an unboxed second animal": 1,
    }
    assert "4 of 11 tagged train images" in summary["summary"]
    assert "can't be learnt: deer" in summary["summary"]


def test_a_sequences_tag_promises_one_frame_and_makes_no_frame_a_background(run):
    def burst(name, *confidences):
        return (
            image(f"{name}{n}", "deer", found=[(LEFT, each)], sequence=name, sequence_level_annotation=True)
            for n, each in enumerate(confidences)
        )

    train = run(*burst("clear", 0.9, 0.7, 0.3, 0.01), *burst("faint", 0.12, 0.3, 0.2))
    assert taught(train) == {"clear0": ["deer"], "clear1": ["deer"], "faint1": ["deer"]}


def test_peoples_boxes_stay_as_given_and_the_others_are_marked(run):
    train = run(
        image("boxed", "fox", bbox=BOX, found=[(RIGHT, 0.99)], sequence="burst"),
        image("passed over", "fox", found=[(LEFT, 0.15)], sequence="burst"),
        image("tagged", "deer", found=[(LEFT, 0.8)]),
    )
    assert train.boxes.round(3).to_numpy().tolist() == [
        ["survey/boxed.jpg", "fox", 0.1, 0.25, 0.5, 0.75, False, 1.0],
        ["survey/tagged.jpg", "deer", 0.1, 0.2, 0.3, 0.6, True, 0.8],
    ]


def test_a_tag_labels_only_its_own_category_and_no_person_is_shown(run, tmp_path):
    train = run(
        image("car", "car", found=[(LEFT, 0.9, VEHICLE)]),
        image("walker", "person", found=[(LEFT, 0.9, PERSON)]),
        image("not a dog", "dog", found=[(LEFT, 0.9, PERSON)]),
        image("dog and owner", "dog", found=[(LEFT, 0.9), (RIGHT, 0.9, PERSON)]),
        image("dog after owner", "dog", found=[(LEFT, 0.9)], sequence="dog and owner"),
    )
    assert taught(train) == {"car": ["car"], "walker": ["person"], "dog after owner": ["dog"]}
    assert write_machine_boxes(train, Pictures(tmp_path / "catalog"), tmp_path / "sheet.jpg") == ["survey/car.jpg"]


def test_people_whom_a_results_file_shows_are_recorded_in_every_split(run, tmp_path):
    fox = image("fox", "fox", found=[(LEFT, 0.9)])
    run(fox, *(image(name, "dog", found=[(RIGHT, 0.9, PERSON)]) for name in ("train", "val")), held_out=["val"])
    assert read_people(tmp_path / "out") == ["survey/train.jpg", "survey/val.jpg"]


def test_a_finder_that_knows_no_person_is_not_given_the_images_that_hold_one(run, tmp_path, monkeypatch):
    def finder(name, *seen):
        rows = [(f"survey/{file}.jpg", box, box / 2, 0, box / 2 + 0.3, 1, 0.9, label, 1.0) for file, box, label in seen]
        table = pd.DataFrame(rows, columns="file box x1 y1 x2 y2 confidence label probability".split())
        return lambda *_: Finder(name, Bars(0.5, 0.5, 0.5), lambda files: (table, files))

    names = ["clear", "missed", "owner", "road"]
    first = [("clear", 0, "animal"), ("owner", 0, "animal"), ("owner", 1, "person"), ("road", 1, "vehicle")]
    monkeypatch.setattr(Finders, "detr", finder("first", *first))
    monkeypatch.setattr(Finders, "learnt", finder("second", *((name, 0, "animal") for name in names)))
    monkeypatch.setattr(plan, "FEWEST_TO_LEARN_FROM", 1)
    assert taught(run(*(image(name, "dog") for name in names), source=None)) == {"clear": ["dog"], "missed": ["dog"]}
    assert read_json(tmp_path / "out/located.json")["left_out"] == {"a box of another category": 2}


def test_a_rock_that_is_boxed_day_after_day_is_not_named_a_fox(run):
    rng = np.random.default_rng(0)
    scene = rng.integers(0, 255, (40, 80, 3), np.uint8)

    def visit(day):
        pixels = np.hstack([scene[:, :40], rng.integers(0, 255, (40, 40, 3), np.uint8)])
        found = [(LEFT, 0.9), (RIGHT, 0.8)]
        return image(f"day{day}", "fox", found=found, pixels=pixels, datetime=f"2024-03-{day:02} 10:00:00")

    assert run(*map(visit, range(1, 13))).boxes["x1"].tolist() == [RIGHT[0]] * 12


@pytest.mark.parametrize(
    ("found", "settings", "words"),
    [
        ([], {}, "No train image has a box.*1 .nothing found.*--quick"),
        ([(LEFT, 0.6)], {"min_confidence": 0.7}, "nothing found"),
        ([(LEFT, 0.9)], {"finder": "none"}, "must not be none"),
        (None, {}, "shares no image"),
        ([], {"source": "no-such.json"}, "no-such.json does not exist"),
        ([], {"source": None, "finder": "own"}, "no train image has boxes"),
        ([], {"source": None, "detr_weights": "no-such.safetensors"}, "no-such.safetensors does not exist"),
    ],
)
def test_a_run_that_would_have_no_box_is_refused_with_the_cause(run, found, settings, words):
    with pytest.raises(TraplineError, match=words):
        run(image("fox", "fox", found=found), **settings)


def test_a_few_tags_among_many_boxes_run_no_finder_and_import_no_torch(run, tmp_path):
    boxed = [image(f"boxed{number}", "fox", bbox=BOX) for number in range(20)]
    assert len(taught(run(*boxed, image("tagged", "fox"), source=None))) == 20
    script = (
        "import sys; from pathlib import Path as P; from trapline.stages.locate import locate, LocateParams;"
        "locate(LocateParams(), 0, P('catalog'), P('splits'), None, P('again')); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
