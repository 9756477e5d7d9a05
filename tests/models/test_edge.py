"""The edge family, and what it takes from its teacher."""

from types import SimpleNamespace

import numpy as np
import pytest

from tests.models.family import FamilyTests
from trapline.data.boxes import to_px
from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.data.preprocessing import PADDING
from trapline.models.edge.hints import hints
from trapline.models.edge.scenes import Scenes
from trapline.models.families import SHIPPED_ARMS
from trapline.models.folder import load_network
from trapline.models.manifest import Crops, Manifest
from trapline.models.network import Example, TrainingSet
from trapline.training.examples import training_examples


class TestEdge(FamilyTests):
    arm = "edge"
    changes = {"epochs": 10}


def test_its_weights_leave_room_in_5_mb_at_a_byte_each():
    network = SHIPPED_ARMS["edge"].build(50)
    assert sum(each.numel() for each in network.parameters() if each.ndim > 1) < 4.4e6


@pytest.fixture
def scenes():
    """White animals that fill their boxes, on black ground."""
    boxes = np.array([[0.1, 0.2, 0.3, 0.4], [0.5, 0.5, 0.8, 0.7], [0.3, 0.6, 0.5, 0.9]])
    pictures, examples = {}, []
    for number, box in enumerate(boxes):
        picture = pictures[str(number)] = np.zeros((240, 320, 3), np.uint8)
        x1, y1, x2, y2 = to_px(box, picture).astype(int)
        picture[y1:y2, x1:x2] = 255
        examples.append(Example(str(number), box[None], np.array([0]), "", False, str(number), night=True))
    data = TrainingSet(examples, SimpleNamespace(read=lambda file, side=None: pictures[file]), seed=0)
    return Scenes(data, np.ones((3, 16, 16), np.float32))


def test_every_animal_in_a_made_up_frame_has_a_box_and_every_box_an_animal(scenes):
    counts = set()
    for seed in range(40):
        pixels, boxes = scenes.frame(seed % 3, (192, 256), np.random.default_rng(seed))
        animal, boxed = (pixels[..., 1] > 25) & (pixels[..., 1] != PADDING), np.zeros(pixels.shape[:2], bool)
        for x1, y1, x2, y2 in to_px(boxes, pixels).round().astype(int):
            assert animal[y1:y2, x1:x2].mean() > 0.7
            boxed[max(y1 - 2, 0) : y2 + 2, max(x1 - 2, 0) : x2 + 2] = True
        assert (animal & ~boxed)[25:-25, 25:-25].sum() < 60  # A sliver at the frame's edge has none.
        counts.add(len(boxes))
    assert counts >= {1, 2, 3}


def test_a_made_up_crops_box_is_on_its_animal(scenes):
    crops = Crops(size=64, context=1.6, min_confidence=0, most=1)
    covered = []
    for seed in range(40):
        pixels, (box,) = scenes.animal(seed % 3, crops, np.random.default_rng(seed))
        x1, y1, x2, y2 = to_px(box.clip(0, 1), pixels).round().astype(int)
        covered.append((pixels[y1:y2, x1:x2] > 130).mean())
    assert np.quantile(covered, 0.2) > 0.75  # A crop that lies wholly on a plain animal is stretched to black.


def test_the_teachers_hints_are_about_the_right_boxes(trained):
    folder = trained.path("model", "dinov2")
    manifest = Manifest.load(folder)
    examples = training_examples(Catalog.load(trained.path("located")), manifest.classes)[::3]
    taught = hints(TrainingSet(examples, Pictures(trained.path("catalog")), 0, teacher=load_network(folder, manifest)))
    labels = np.concatenate([example.class_ids for example in examples])
    assert (taught.species.argmax(axis=1) == labels).mean() > 0.9
    assert taught.silhouettes[:, 6:10, 6:10].mean() > 0.9 > 0.5 > taught.silhouettes[:, ::15, ::15].mean()
