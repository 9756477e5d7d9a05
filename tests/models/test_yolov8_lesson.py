"""What YOLOv8 is shown in training, and at what rates."""

import pickle
import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from trapline.data.decoding import encode_jpeg
from trapline.data.pictures import Pictures, pack_pictures
from trapline.models.network import Example, TrainingSet
from trapline.models.yolo import augmentation, lesson
from trapline.models.yolov8.arm import Yolov8Arm
from trapline.store import Store
from trapline.training.learner import Checkpoint
from trapline.training.loop import fit


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Black pictures of several sizes with a block whose colour channel is its class, and one empty frame."""
    folder, rng, pictures, examples = tmp_path_factory.mktemp("blocks"), np.random.default_rng(0), [], []
    for index, (height, width) in enumerate([(120, 160), (160, 120), (60, 80), (96, 96)] * 2):
        picture, (x, y), boxes = np.zeros((height, width, 3), np.uint8), rng.uniform(0.1, 0.5, 2), int(index > 0)
        picture[
            round(y * height) : round((y + 0.4) * height), round(x * width) : round((x + 0.3) * width), index % 3
        ] = 255 * boxes
        pictures.append((str(index), encode_jpeg(picture)))
        xyxy_norm = np.array([[x, y, x + 0.3, y + 0.4]], np.float32)
        examples.append(
            Example(str(index), xyxy_norm[:boxes], np.array([index % 3])[:boxes], "burst", False, "camera", False)
        )
    pack_pictures(pictures, folder)
    return TrainingSet(examples, Pictures(folder), seed=0)


def build(**recipe):
    torch.manual_seed(0)
    return Yolov8Arm(**{"scale": "n", "image_size": 96} | recipe).build(3)


def first_lesson(data, **recipe):
    return next(build(**recipe).lessons(data))


@pytest.mark.parametrize("epoch", [0, 179], ids=["mosaic", "single"])
def test_boxes_and_classes_follow_the_pixels(data, epoch):
    taught, counts = first_lesson(data, hsv=(0, 0, 0)), []
    for seed in range(40):
        pixels, class_ids, xyxy_px = taught.example(seed % 8, epoch, np.random.default_rng(seed))
        assert pixels.shape == (96, 96, 3)
        unboxed = pixels.max(-1) > 180
        for class_id, (x1, y1, x2, y2) in zip(class_ids, xyxy_px.round().astype(int), strict=True):
            unboxed[max(y1 - 2, 0) : y2 + 2, max(x1 - 2, 0) : x2 + 2] = False
            if min(x2 - x1, y2 - y1) > 6:
                assert pixels[y1 + 2 : y2 - 2, x1 + 2 : x2 - 2, class_id].mean() > 200
        assert unboxed.mean() < 0.04, "only a sliver may lose its box"
        counts.append(len(class_ids))
    assert (max(counts) > 1) == (epoch == 0)


def test_an_example_depends_on_its_generator_alone(data, monkeypatch):
    used = first_lesson(data)
    monkeypatch.setattr(augmentation, "DECODED_BYTES", 0)
    uncached = pickle.loads(pickle.dumps(first_lesson(data)))
    for index in range(8):
        used.example(index, 0, np.random.default_rng(index))
    state = random.getstate()
    first, second, other = (
        each.example(1, 0, np.random.default_rng(seed)) for each, seed in ((used, 1), (uncached, 1), (used, 2))
    )
    np.testing.assert_equal(first, second)
    assert not np.array_equal(first[0], other[0])
    assert random.getstate() == state


def test_rates_momentum_and_accumulation_follow_ultralytics_warm_up(data):
    taught = first_lesson(data)
    optimizer = taught.optimizer()
    assert [group["weight_decay"] for group in optimizer.param_groups] == [0, 0.0005, 0]
    # With 100 steps to an epoch, warm-up takes 300, and epoch e's rate is 0.01 × (1 - 0.99 e / 180).
    worked = {0: (0.1, 0, 0.8), 150: (0.0549725, 0.0049725, 0.8685), 9000: (0.00505, 0.00505, 0.937)}
    for step, expected in worked.items():
        taught.schedule(optimizer, step, 100)
        biases, weights, _ = optimizer.param_groups
        assert (biases["lr"], weights["lr"], weights["momentum"]) == pytest.approx(expected)
    assert all(taught.schedule(optimizer, step, 100) for step in range(40))
    assert [step for step in range(400, 412) if taught.schedule(optimizer, step, 100)] == [403, 407, 411]


def test_the_gradient_is_the_sum_over_images_and_the_recorded_loss_their_mean(data, monkeypatch):
    monkeypatch.setattr(lesson, "has_fast_bfloat16", lambda _: False)
    taught = first_lesson(data)
    pixels, *truth = batch = taught.collate([taught.example(i, 0, np.random.default_rng(i)) for i in range(3)])
    recorded, mean = sum(taught(batch).values()), sum(taught.loss(*taught.layers(pixels), *truth).values())
    torch.testing.assert_close(recorded, mean)
    weight = taught.layers.layer("down1").conv.weight
    got, wanted = (torch.autograd.grad(loss, weight)[0] for loss in (recorded, 3 * mean))
    assert (got - wanted).norm() < 1e-3 * wanted.norm()


def test_reduced_precision_gives_nearly_the_same_loss(data, monkeypatch):
    taught, losses = first_lesson(data, gam=True, box_loss="wiou-v1"), []
    batch = taught.collate([taught.example(index, 0, np.random.default_rng(index)) for index in range(4)])
    for reduced in (False, True):
        monkeypatch.setattr(lesson, "has_fast_bfloat16", lambda _, reduced=reduced: reduced)
        losses.append(sum(taught(batch).values()).item())
    assert losses[0] != losses[1]
    assert losses[1] == pytest.approx(losses[0], rel=0.1)


@pytest.mark.parametrize("backbone", [None, "mobilenetv3_small_050"])
def test_a_frozen_backbone_keeps_its_weights_and_statistics(data, backbone):
    network = build(backbone=backbone, freeze_backbone=True, epochs=1, batch_size=4)
    before = {name: value.clone() for name, value in network.state_dict().items()}
    fit(network, data)
    changed = {name.split(".")[1] for name, value in network.state_dict().items() if not value.equal(before[name])}
    assert changed == {"9", "12", "15", "16", "18", "19", "21", "22"} | ({"4", "6", "8"} if backbone else set())


def test_the_improved_network_resumes_to_the_same_weights(data, tmp_path):
    def stop(step, metrics):
        raise InterruptedError

    recipe = {"gam": True, "p2": True, "box_loss": "wiou-v3", "epochs": 2, "batch_size": 4, "close_mosaic": 1}
    whole, resumed, checkpoint = build(**recipe), build(**recipe), Checkpoint(Store(tmp_path, 10**9), "key")
    with pytest.raises(InterruptedError):
        fit(build(**recipe), data, checkpoint, on_epoch=stop)
    assert fit(resumed, data, checkpoint) == fit(whole, data)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_lesson_takes_no_teacher_into_its_workers(data):
    taught = replace(data, teacher=build())
    assert len(pickle.dumps(first_lesson(taught).augmentation)) < 100_000
