"""Sequences, events, time consistency and repeated boxes, through the whole command."""

import numpy as np
import pandas as pd
import pytest

from tests.prediction.cards import GREEN, MIDDLE, RED, images, photo, scene, species, video, write_model
from trapline.prediction import file_table, results

FOX, DEER, EMPTY = scene((RED, MIDDLE)), scene((GREEN, MIDDLE)), scene()
HOUR = 3600


def sequences(out):
    grouped = {}
    for file, image in images(out).items():
        grouped.setdefault(image["seq_id"], []).append(file)
    return sorted(grouped.values())


def marks(out):
    return {file: [box.get("mark") for box in image["detections"]] for file, image in images(out).items()}


def test_a_gap_of_over_a_minute_or_another_camera_starts_a_sequence(card, out, predict):
    times = {"a/DCIM/100RECNX/w.jpg": 0, "a/DCIM/101RECNX/x.jpg": 60, "a/y.jpg": 121, "b/z.jpg": 1, "b/u.jpg": None}
    for name, seconds in times.items():
        photo(card / name, FOX, seconds)
    video(card / "a/v.mp4", [FOX], taken="2024-05-01T06:00:01Z")
    predict()
    names = list(times)
    assert sequences(out) == sorted([names[:2], ["a/v.mp4"], *([name] for name in names[2:])])


def test_equal_times_keep_the_cameras_order_and_a_reset_clock_joins_nothing(card, out, predict):
    for number, seconds in {11: 5, 9: 5, 10: 5, 800: 4, 801: 6}.items():
        photo(card / f"IMG_{number:04d}.JPG", FOX, seconds)
    predict()
    assert sequences(out) == [["IMG_0009.JPG", "IMG_0010.JPG", "IMG_0011.JPG"], ["IMG_0800.JPG", "IMG_0801.JPG"]]


def test_an_event_counts_the_most_in_one_frame_and_two_species_stay_two(card, out, predict, tmp_path):
    left, right = (0, 0, 0.25, 0.25), (0.75, 0.75, 1, 1)
    photo(card / "a.jpg", scene((RED, left)), 0)
    photo(card / "b.jpg", scene((RED, right), (GREEN, left)), 2)
    photo(card / "c.jpg", EMPTY, 4)
    photo(card / "d.jpg", EMPTY, HOUR)
    (card / "e.jpg").touch()
    video(card / "f.mp4", [FOX] * 21, taken="2024-05-01T09:00:00Z")
    predict(model=write_model(tmp_path / "pooling", sequence_weight=1), events=out.with_name("events.csv"))
    events = pd.read_csv(out.with_name("events.csv"), dtype=str, keep_default_na=False)
    assert events[["sequence", "category", "species", "count", "files", "end"]].to_numpy().tolist() == [
        ["a.jpg", "animal", "deer", "1", "3", "2024-05-01 06:00:04"],
        ["a.jpg", "animal", "fox", "1", "3", "2024-05-01 06:00:04"],
        ["d.jpg", "empty", "", "0", "1", "2024-05-01 07:00:00"],
        ["f.mp4", "animal", "fox", "1", "1", "2024-05-01 09:00:02"],
        ["e.jpg", "unreadable", "", "", "1", ""],
    ]


def test_two_of_a_species_in_one_frame_count_as_two(card, out, predict, tmp_path):
    photo(card / "a.jpg", scene((RED, (0, 0, 0.25, 0.25)), (GREEN, MIDDLE)), 0)
    photo(card / "b.jpg", FOX, 1)
    both_foxes = write_model(tmp_path / "foxes", ["fox", "deer", "jay"], votes=[[1, 0, 0], [1, 0, 0], [0, 0, 1]])
    predict(model=both_foxes, events=out.with_name("events.csv"))
    assert pd.read_csv(out.with_name("events.csv"))[["species", "count"]].to_numpy().tolist() == [["fox", 2]]


def test_a_doubtful_frame_follows_its_burst_or_video_and_a_lone_one_does_not(card, out, predict, tmp_path):
    unsure_of_green = [[1, 0, 0], [0.45, 0.55, 0], [0, 0, 1]]
    for seconds, picture in {0: FOX, 1: DEER, 2: FOX, 999: DEER}.items():
        photo(card / f"{seconds}.png", picture, seconds)
    video(card / "v.avi", [FOX, DEER, FOX], rate=1)
    predict(model=write_model(tmp_path / "pooling", sequence_weight=1, votes=unsure_of_green))
    assert [species(out)[name] for name in ("1.png", "999.png", "v.avi")] == [["fox"], ["deer"], ["fox"] * 3]


@pytest.mark.parametrize(("where", "marked"), [("off", []), ("video", ["v.avi"]), ("all", ["1.jpg", "v.avi"])])
def test_time_consistency_marks_a_box_that_one_frame_alone_shows(card, out, predict, where, marked):
    frames = [FOX, scene((RED, MIDDLE), (GREEN, (0.75, 0, 1, 0.25))), FOX]
    for seconds, picture in enumerate(frames):
        photo(card / f"{seconds}.jpg", picture, seconds)
    photo(card / "lone.jpg", DEER, HOUR)
    video(card / "v.avi", frames, rate=1)
    summary = predict(time_consistency=where)
    found = [(file, box["species"]) for file, i in images(out).items() for box in i["detections"] if "mark" in box]
    assert sorted(found) == [(file, "deer") for file in marked]
    assert summary.species == {"fox": 4, "deer": 3 - len(marked)}


def textured(pose, brightness=1.0):
    """Something red in the middle, whose pattern depends on `pose`."""
    picture = scene((RED, MIDDLE))
    pattern = np.random.default_rng(pose).integers(0, 110, (6, 4)).repeat(16, 0).repeat(16, 1)
    picture[48:144, 64:128, 1] = pattern
    return (picture * brightness).astype(np.uint8)


def test_a_rock_is_marked_but_not_the_animal_that_sits_in_its_place(card, out, predict):
    for hour in range(14):
        photo(card / f"rocky/{hour}.jpg", textured(0, 1 - hour / 100), hour * 2 * HOUR)
    photo(card / "rocky/animal.jpg", textured(1), 5 * HOUR)
    photo(card / "elsewhere/0.jpg", textured(0), 0)
    summary = predict(sort_into=out.with_name("sorted"))
    rocks = {f"rocky/{hour}.jpg": ["repeated"] for hour in range(14)}
    assert marks(out) == rocks | {"rocky/animal.jpg": [None], "elsewhere/0.jpg": [None]}
    assert (summary.species, summary.marked) == ({"fox": 2}, {"repeated": 14})
    assert len(list(out.with_name("sorted").glob("_marked/rocky/*"))) == 14


@pytest.mark.parametrize(
    ("pose", "seconds"),
    [
        pytest.param(lambda n: 0, lambda n: n * 600, id="asleep for hours"),
        pytest.param(lambda n: n, lambda n: n * 24 * HOUR, id="on the same perch each day"),
        pytest.param(lambda n: 0, lambda n: None, id="no clock"),
    ],
)
def test_a_resting_animal_is_not_marked(card, predict, pose, seconds):
    for number in range(20):
        photo(card / f"{number}.jpg", textured(pose(number)), seconds(number))
    summary = predict()
    assert (summary.species, summary.marked) == ({"fox": 20}, {})


def test_the_outputs_do_not_depend_on_how_the_results_are_cut_into_parts(card, out, predict, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    for number, seconds in enumerate(np.cumsum(rng.choice([1, 1, 200], 30))):
        photo(card / f"{number % 2}/{number}.jpg", [FOX, DEER, EMPTY][rng.integers(3)], int(seconds))
    model = write_model(tmp_path / "pooling", sequence_weight=1, votes=[[0.6, 0.4, 0], [0.4, 0.6, 0], [0, 0, 1]])
    written = []
    for size in (1, 10_000):
        monkeypatch.setattr(results, "PART_BOXES", size)
        predict(model=model, events=out.with_name("e.csv"), time_consistency="all")
        written.append((out.read_bytes(), out.with_name("e.csv").read_bytes()))
    assert written[0] == written[1]


def test_a_card_with_a_stopped_clock_is_still_held_in_memory_a_part_at_a_time(card, predict, monkeypatch):
    monkeypatch.setattr(results, "PART_BOXES", 20)
    monkeypatch.setattr(file_table, "LONGEST_SEQUENCE", 25)
    sizes, part = [], results.Part
    monkeypatch.setattr(results, "Part", lambda boxes, files: sizes.append(len(files)) or part(boxes, files))
    for number in range(100):
        photo(card / f"{number}.jpg", FOX, 0)
    assert predict().species == {"fox": 100}
    assert set(sizes) == {25}
