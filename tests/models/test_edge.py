"""The edge family, and what it takes from its teacher."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.ndimage import binary_erosion
from torch import nn

from tests.models.family import FamilyTests
from trapline.data.boxes import area, to_px
from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.data.preprocessing import PADDING
from trapline.errors import TraplineError
from trapline.models.edge.graphs import first_layers
from trapline.models.edge.hints import hints
from trapline.models.edge.lessons import CropLesson, FrameLesson
from trapline.models.edge.scenes import Scenes
from trapline.models.families import SHIPPED_ARMS
from trapline.models.folder import load_network
from trapline.models.manifest import Crops, Manifest
from trapline.models.network import Example, TrainingSet
from trapline.models.yolo.backbone import TimmBackbone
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
        assert not binary_erosion(animal & ~boxed, np.ones((16, 16))).any()  # A sliver may have none.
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


def survey(sizes_hw, boxes):
    """Noise from one camera by day: a picture of each size with `boxes` of one class, and three that are empty."""
    rng = np.random.default_rng(0)
    pictures = {str(n): rng.integers(256, size=(*hw, 3), dtype=np.uint8) for n, hw in enumerate(sizes_hw * 4)}
    shown = [np.array(boxes, np.float32)[: len(boxes) * (int(file) < len(sizes_hw))] for file in pictures]
    examples = [
        Example(file, own, np.zeros(len(own), int), "", False, "camera", False)
        for file, own in zip(pictures, shown, strict=True)
    ]
    return TrainingSet(examples, SimpleNamespace(read=lambda file, side=None: pictures[file]), seed=0)


@pytest.mark.parametrize(
    "boxes", [[[0, 0, 1, 1]], [[0, 0.4, 0.3, 0.6]], [[0.5, 0.5, 0.501, 0.501], [0.1, 0.1, 0.9, 0.4]]]
)
def test_scenes_come_from_tall_and_wide_pictures_with_cut_or_tiny_animals(boxes):
    data, crops = survey([(160, 40), (24, 200)], boxes), Crops(size=64, context=1.2, min_confidence=0, most=1)
    scenes, rng = Scenes(data, hints(data).silhouettes), np.random.default_rng(0)
    for step in range(24):
        pixels, placed = scenes.frame(step % 8, (96, 128), rng)
        assert pixels.shape == (96, 128, 3)
        assert (placed.clip(0, 1) == placed).all()
        assert area(placed).all()
        pixels, placed = scenes.animal(step % len(scenes.boxes), crops, rng)
        assert pixels.shape == (64, 64, 3)
        assert area(placed).item() > 0


@pytest.mark.parametrize("count", [1, 3])
def test_a_batch_of_any_size_trains_every_weight_in_reduced_precision(count):
    """An epoch may end on one example, and DDP stops at a weight that has no gradient."""
    network, data = SHIPPED_ARMS["edge"].shrunk().build(1), survey([(60, 80)], [[0.2, 0.2, 0.6, 0.7]])
    scenes, rng = Scenes(data, (taught := hints(data)).silhouettes), np.random.default_rng(0)
    for lesson in FrameLesson(network.frame, network.arm, scenes), CropLesson(network, scenes, taught, []):
        with torch.autocast("cpu", torch.bfloat16):
            losses = lesson.train()(lesson.collate([lesson.example(index, 0, rng) for index in range(count)]))
        sum(losses.values()).backward()
        assert all(value.grad.isfinite().all() for value in lesson.parameters())


@pytest.mark.parametrize(("name", "last"), [("test_convnext", "stages_1"), ("test_resnet", "layer2")])
def test_the_first_layers_of_any_backbone_end_at_stride_8(name, last):
    backbone = TimmBackbone(name)
    children = list(backbone.features.children())
    expected = children[: children.index(backbone.features.get_submodule(last)) + 1]
    assert set(nn.ModuleList(first_layers(backbone)).parameters()) == set(nn.ModuleList(expected).parameters())


def test_one_file_of_weights_is_refused_with_the_two_that_a_folder_needs(tmp_path):
    (file := tmp_path / "model.safetensors").touch()
    network = SHIPPED_ARMS["edge"].shrunk().model_copy(update={"crop_backbone": "test_resnet"}).build(1)
    with pytest.raises(TraplineError, match=r"folder that holds test_efficientnet\.safetensors and test_resnet\.safe"):
        network.load_pretrained(str(file))
