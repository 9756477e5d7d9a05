import json
import shutil

import pytest

from tests.data.surveys import BOX, rows, snapshot, write_coco, write_image
from trapline.cli import main
from trapline.commands.check import check
from trapline.commands.split import split


@pytest.fixture(autouse=True)
def _outside_any_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def found(report, severity):
    return {p["check"]: p["files"] for p in report["problems"] if p["severity"] == severity}


def test_what_is_local_to_a_file_is_set_aside_and_listed(tmp_path):
    faults = {
        "outside": {"bbox": [200, 10, 20, 20]},
        "flat": {"bbox": [8, 10, 0, 20]},
        "backwards": {"bbox": [40, 30, -20, -20]},
        "nan": {"bbox": [8, float("nan"), 10, 20]},
        "short": {"bbox": [8, 10]},
        "stranger": {"category_id": 99},
        "nowhere": {"location": None},
        "twin": {"key": "a/IMG_0000.JPG"},
        "overhang": {"bbox": [60, 10, 25, 20]},
        **{name: {} for name in ("cut", "zero", "gone")},
    }
    extra = [{"file": f"x/{n}.jpg", "location": "a", "label": "deer", "bbox": BOX} | f for n, f in faults.items()]
    folder = write_coco(tmp_path / "survey", rows("abc") + extra)
    (folder / "x/cut.jpg").write_bytes((folder / "x/cut.jpg").read_bytes()[:1200])
    (folder / "x/zero.jpg").write_bytes(b"")
    (folder / "x/gone.jpg").unlink()
    write_image(folder / "x/stray.jpg")
    before = snapshot(folder)
    report = check(folder)
    assert found(report, "set_aside") == {
        "unlisted": ["x/stray.jpg"],
        "missing_file": ["x/gone.jpg"],
        "unreadable": ["x/cut.jpg", "x/zero.jpg"],
        "missing_camera": ["x/nowhere.jpg"],
        "unknown_class": ["x/stranger.jpg"],
        "malformed_box": ["x/nan.jpg", "x/short.jpg"],
        "box_without_area": ["x/backwards.jpg", "x/flat.jpg"],
        "box_outside_frame": ["x/outside.jpg"],
        "duplicate": ["x/twin.jpg"],
    }
    assert set(found(report, "warning")) == {"box_clipped", "day_night"}
    assert (report["trainable"], report["images"], report["usable_images"]) == (True, 48, 37)
    assert snapshot(folder) == before


def test_every_bad_file_is_listed_however_many(tmp_path):
    folder = write_coco(tmp_path / "survey", rows("abc", sequences=200), images=False)
    report = check(folder)
    assert len(found(report, "set_aside")["missing_file"]) == 1200
    assert list(found(report, "stop")) == ["no_images"]


@pytest.mark.parametrize(
    ("change", "refusal", "words"),
    [
        (lambda row: {"location": None, "file": row["file"].replace("/", "-")}, "no_cameras", "tell the cameras apart"),
        (lambda row: {"bbox": None, "label": "unknown"}, "no_species", "names a species"),
        (lambda row: {"bbox": [800, 900, 50, 50]} if row["location"] != "a" else {}, "bad_labels", "67% of the boxed"),
    ],
)
def test_what_would_spoil_the_scores_is_refused_with_exit_1(tmp_path, capsys, change, refusal, words):
    folder = write_coco(tmp_path / "survey", [row | change(row) for row in rows("abc", 2)])
    assert main(["check", str(folder), "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert list(found(report, "stop")) == [refusal]
    assert words in report["problems"][0]["message"]


def test_a_published_camera_on_both_sides_is_refused_until_it_is_split_again(tmp_path):
    folder = write_coco(tmp_path / "survey", rows("abc", 2), "train.json")
    write_coco(folder, rows("cd", 2, start=2), "trans_test.json")
    assert list(found(check(folder), "stop")) == ["camera_leak"]
    assert check(folder, {"ingest.published_split": False})["trainable"]


def test_too_few_cameras_still_train_with_no_trans_score(tmp_path, capsys):
    folder = write_coco(tmp_path / "survey", rows("ab"))
    assert main(["check", str(folder)]) == 0
    assert "Too few cameras (2) to hold any out, so there is no trans score." in capsys.readouterr().out
    assert set(split(folder)["split"]) == {"train", "cis_val", "cis_test"}


def test_a_camera_added_again_under_another_name_is_one_camera(tmp_path):
    again = [row | {"location": "z", "file": "z" + row["file"], "key": row["file"]} for row in rows("a", 8)]
    table = split(write_coco(tmp_path / "survey", rows("abcd") + again))
    assert set(table.loc[table["file"].str.startswith("za/"), "location"]) == {"a"}
    assert len(table) == 4 * 12 + 4


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda f: shutil.rmtree(f), "does not exist"),
        (lambda f: (f / "labels.json").unlink(), "no labels"),
        (lambda f: (f / "labels.json").write_text('{"images": ['), "labels.json is not valid JSON"),
        (lambda f: (f / "labels.json").write_text('{"images": [3], "annotations": [], "categories": []}'), "entry 1"),
    ],
)
def test_a_wrong_folder_or_broken_file_gives_one_message_and_exit_2(tmp_path, capsys, damage, words):
    damage(write_coco(tmp_path / "survey", rows("a", 1)))
    assert main(["check", "survey"]) == 2
    [message] = capsys.readouterr().err.splitlines()
    assert words in message
