"""Preprocessing, suppression and pooling, against worked numbers."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import nms

from trapline import TraplineError
from trapline.data.detections import UNKNOWN, Found, best_species, detections_table
from trapline.data.preprocessing import crop, letterbox
from trapline.files import read_json, write_json
from trapline.inference.detector import Detector
from trapline.inference.sequences import pool_over_sequences
from trapline.models.manifest import Crops, Inputs, Manifest

CLASSES = ["deer", "fox", "hare"]
MANIFEST = Manifest(
    arm="a",
    recipe={},
    classes=CLASSES,
    inputs=Inputs(frame_hw=(64, 64), nms_iou=0.5, sequence_weight=1),
    max_side=64,
    data_hash="",
    cameras=[],
)


@given(st.integers(120, 400), st.integers(120, 400), st.integers(0, 70), st.integers(0, 70), st.booleans())
def test_a_box_follows_its_pixels_into_a_view_and_back(height, width, left, top, cropped):
    picture = np.zeros((height, width, 3), np.uint8)
    picture[top : top + 30, left : left + 50, 0] = 255
    box = np.array([left / width, top / height, (left + 50) / width, (top + 30) / height])
    view = crop(picture, box, 112, 1.5) if cropped else letterbox(picture, (96, 128))
    rows, columns = np.nonzero(view.pixels[..., 0].astype(int) - view.pixels[..., 1] > 100)
    seen_px = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    np.testing.assert_allclose(view.from_picture(box) * np.tile(view.pixels.shape[1::-1], 2), seen_px, atol=1.5)
    np.testing.assert_allclose(view.to_picture(view.from_picture(box)), box, atol=1e-9)


class Fixed:
    batch_size = 1

    def __init__(self, *outputs):
        self.outputs = outputs

    def run(self, graph, pixels):
        return [output[None] for output in self.outputs]


@given(st.integers(0, 1000))
def test_suppression_keeps_the_boxes_that_torchvision_keeps(seed):
    rng = np.random.default_rng(seed)
    corner = rng.uniform(0, 0.5, (60, 2))
    boxes, scores = np.hstack([corner, corner + rng.uniform(0.2, 0.5, (60, 2))]), rng.uniform(0.01, 0.3, (60, 3))
    (found,) = Detector(MANIFEST, Fixed(boxes, scores)).detect([np.zeros((64, 64, 3), np.uint8)])
    assert found.candidate.tolist() == nms(torch.tensor(boxes), torch.tensor(scores.sum(axis=1)), 0.5).tolist()
    np.testing.assert_allclose(found.confidence[:, None] * found.probabilities, scores[found.candidate], atol=1e-6)


def pooled(probabilities, sequences):
    files = [f"{index}.jpg" for index in range(len(sequences))]
    found = [Found(np.array([[0, 0, 1, 1.0]]), np.array([0.9]), np.array([p]), np.zeros(1)) for p in probabilities]
    table = detections_table(files, found, CLASSES)
    return table, pool_over_sequences(table, pd.Series(list(sequences), files), MANIFEST)


def test_a_burst_settles_an_unsure_frame():
    _, after = pooled([[0.9, 0.05, 0.05], [0.9, 0.05, 0.05], [0.4, 0.5, 0.1]], "aaa")
    assert best_species(after)["label"].tolist() == ["deer"] * 3
    np.testing.assert_allclose(after.groupby("file")["probability"].sum(), 1)


def test_two_species_in_one_burst_stay_two():
    _, after = pooled([[0.98, 0.01, 0.01]] * 9 + [[0.01, 0.98, 0.01]], "a" * 10)
    assert best_species(after)["label"].tolist() == ["deer"] * 9 + ["fox"]


def test_lone_images_are_unchanged():
    before, after = pooled([[0.9, 0.07, 0.03], [0.4, 0.5, 0.1]], "ab")
    np.testing.assert_allclose(after["probability"], before["probability"])


def test_a_model_of_a_later_format_or_a_wrong_folder_gets_a_message(tmp_path):
    with pytest.raises(TraplineError, match="has no manifest"):
        Detector.load(tmp_path)
    MANIFEST.save(tmp_path)
    write_json(tmp_path / "manifest.json", read_json(tmp_path / "manifest.json") | {"format_version": 2})
    with pytest.raises(TraplineError, match="newer trapline"):
        Detector.load(tmp_path)


class TwoLooks:
    """Proposes the boxes, and on a second look confirms each as it is."""

    batch_size = 1

    def __init__(self, boxes, species, unknown, weakest=0.4):
        self.boxes, self.species, self.unknown = (np.array(each, float) for each in (boxes, species, unknown))
        self.weakest = weakest

    def run(self, graph, pixels):
        if graph == "frame":
            return [self.boxes[None], np.linspace(0.9, self.weakest, len(self.boxes))[None, :, None]]
        return [np.tile([0, 0, 1.0, 1.0], (len(pixels), 1)), np.ones(len(pixels)), self.species, self.unknown]


def looked_twice(*outputs):
    inputs = Inputs(frame_hw=(64, 64), nms_iou=0.4, crops=Crops(size=32, context=1, min_confidence=0.3, most=8))
    manifest = MANIFEST.model_copy(update={"classes": ["deer", "fox", "human"], "inputs": inputs})
    found = Detector(manifest, TwoLooks(*outputs)).detect([np.zeros((64, 64, 3), np.uint8)])
    return detections_table(["a"], found, manifest.labels)


def test_an_odd_animal_is_unknown_but_an_odd_person_stays_a_person():
    boxes = [[0, 0, 0.25, 0.25], [0.25, 0.25, 0.5, 0.5], [0.5, 0.5, 1, 1]]
    table = looked_twice(boxes, [[0.8, 0.2, 0], [0.8, 0.2, 0], [0.1, 0, 0.9]], [0.01, 0.9, 0.9])
    assert best_species(table)["label"].tolist() == ["deer", UNKNOWN, "human"]
    np.testing.assert_allclose(table.groupby("box")["probability"].sum(), 1)


def test_a_part_of_an_animal_is_dropped_but_another_species_before_it_stays():
    boxes = [[0, 0, 1, 1], [0, 0, 0.25, 0.25], [0.5, 0.5, 0.75, 0.75]]
    table = looked_twice(boxes, [[1, 0, 0], [1, 0, 0], [0, 1, 0]], [0, 0, 0])
    assert best_species(table)["label"].tolist() == ["deer", "fox"]


def test_a_sure_fawn_before_its_mother_is_counted():
    assert len(best_species(looked_twice([[0, 0, 1, 1], [0, 0, 0.25, 0.25]], [[1, 0, 0]] * 2, [0, 0], 0.85))) == 2


def test_a_picture_keeps_its_best_box_however_weak():
    boxes, scores = np.array([[0, 0, 0.3, 0.3], [0.5, 0.5, 1, 1]]), np.array([[0.002, 0, 0], [0.004, 0, 0]])
    (found,) = Detector(MANIFEST, Fixed(boxes, scores)).detect([np.zeros((64, 64, 3), np.uint8)])
    assert found.candidate.tolist() == [1]


def test_a_picture_that_is_halved_on_its_way_lands_where_it_would_have():
    picture = np.zeros((1495, 2049, 3), np.uint8)
    picture[299:897, 1229:1844] = 255
    view = letterbox(picture, (288, 384))
    rows, columns = np.nonzero(view.pixels[..., 0] > 127)
    found = np.array([columns.min() / 384, rows.min() / 288, (columns.max() + 1) / 384, (rows.max() + 1) / 288])
    np.testing.assert_allclose(view.to_picture(found), [0.6, 0.2, 0.9, 0.6], atol=1 / 280)
