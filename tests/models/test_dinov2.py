"""The frozen backbone, its stored features and the species classifier."""

import numpy as np
import pytest
import timm
import torch
from scipy.special import softmax
from timm.data import resolve_model_data_config

from trapline import TraplineError
from trapline.data.preprocessing import crop
from trapline.models.dinov2 import backbone as backbone_module
from trapline.models.dinov2.arm import Dinov2Arm
from trapline.models.dinov2.backbone import FrozenBackbone
from trapline.models.dinov2.likeness import Likeness
from trapline.models.dinov2.pasting import Paster
from trapline.models.dinov2.species import fit_species, held_out_logits
from trapline.models.dinov2.views import BACKGROUND, FeatureFile, Target, predicted_crops
from trapline.models.manifest import Crops
from trapline.models.network import Example
from trapline.store import Store

SMALL = Dinov2Arm().shrunk()


def random_pixels(count, side, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).integers(0, 256, (count, side, side, 3), np.uint8))


def test_pretrained_features_are_timms_own():
    arm = Dinov2Arm(crop=98)
    backbone, pixels = FrozenBackbone(arm).eval(), random_pixels(1, 98)
    backbone.load_pretrained(True)
    oracle = timm.create_model(arm.backbone, pretrained=True, img_size=98).eval()
    config = resolve_model_data_config(oracle)
    normalised = (pixels / 255 - torch.tensor(config["mean"])) / torch.tensor(config["std"])
    with torch.no_grad():
        expected = oracle.forward_features(normalised.permute(0, 3, 1, 2))
    features = backbone(pixels, "crop")
    torch.testing.assert_close(features[:, 0], expected[:, 0], atol=2e-3, rtol=0)
    torch.testing.assert_close(features[:, 1:], expected[:, oracle.num_prefix_tokens :], atol=2e-3, rtol=0)


@pytest.mark.parametrize("bfloat16", [False, True])
def test_only_new_pictures_are_computed_and_stored_features_equal_fresh_ones(tmp_path, monkeypatch, bfloat16):
    monkeypatch.setattr(backbone_module, "has_fast_bfloat16", lambda device: bfloat16)
    backbone, pixels, computed = FrozenBackbone(SMALL).eval(), random_pixels(3, SMALL.crop), []
    exact = backbone(pixels, "crop")
    backbone.store = Store(tmp_path, 10**9)
    backbone.vit.blocks[0].register_forward_hook(lambda _block, _inputs, output: computed.append(len(output)))
    first, second = backbone(pixels[:2], "crop"), backbone(pixels, "crop")
    assert computed == [2, 1]
    assert torch.equal(first, second[:2])
    torch.testing.assert_close(second, exact, atol=0.1 if bfloat16 else 5e-3, rtol=0)


def test_other_weights_do_not_get_these_features(tmp_path):
    one, other, pixels = FrozenBackbone(SMALL), FrozenBackbone(SMALL), random_pixels(1, SMALL.crop)
    one.store = other.store = Store(tmp_path, 10**9)
    assert not torch.allclose(one(pixels, "crop"), other(pixels, "crop"), atol=0.1)


@pytest.mark.parametrize(("content", "message"), [(None, "does not exist"), (b"junk", "does not hold the weights")])
@pytest.mark.parametrize("name", ["weights.safetensors", "weights.pth"])
def test_a_wrong_weights_file_is_named(tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(TraplineError, match=f"{name} {message}"):
        FrozenBackbone(SMALL).load_pretrained(str(tmp_path / name))


@pytest.mark.parametrize("present", [[1], [0, 3], [0, 2, 3]])
def test_the_classifier_gives_the_labels_it_saw_and_no_other(present):
    rng = np.random.default_rng(0)
    labels = rng.choice(present, 90)
    descriptions = 5 + rng.normal(size=(90, 8)) + 10 * np.eye(8)[labels]
    weights, biases = fit_species(descriptions, labels, outputs=4)
    chances = softmax(descriptions @ weights.T + biases, axis=1)
    assert (chances.argmax(axis=1) == labels).all()
    assert np.delete(chances, present, axis=1).max() < 1e-4


def test_a_held_out_classifier_cannot_memorise_its_image():
    rng = np.random.default_rng(0)
    images = np.repeat(np.arange(60), 2)
    descriptions, labels = rng.normal(size=(60, 200))[images], rng.integers(0, 2, 60)[images]
    assert (held_out_logits(descriptions, labels, images, 2).argmax(axis=1) == labels).mean() < 0.75


def frames_with_boxes(folder, boxes, nights):
    """Each frame's features are its number plus one on its animal, and zero elsewhere."""
    frames = FeatureFile(folder / "frames", shape=(1 + 12 * 16, 1))
    grids = np.zeros((len(boxes), 12, 16), np.float16)
    for index, ((left, top, right, bottom), night) in enumerate(zip(boxes, nights, strict=True)):
        grids[index, top:bottom, left:right] = index + 1
        xyxy_norm = np.array([[left / 16, top / 12, right / 16, bottom / 12]])
        frames.targets.append(Target(Example("", xyxy_norm, np.zeros(1), "", False, "", night), xyxy_norm))
    np.pad(grids.reshape(len(boxes), -1), ((0, 0), (1, 0))).tofile(frames.path)
    return frames


def test_a_pasted_animal_lies_under_its_box_and_night_goes_only_on_night(tmp_path):
    frames = frames_with_boxes(tmp_path, [(0, 0, 3, 2), (12, 9, 16, 12), (5, 5, 8, 8)], [True, True, False])
    pasted = 0
    for seed in range(60):
        patches = frames.read(0)[1:].float()
        boxes = Paster(frames, (12, 16)).paste(0, patches, np.random.default_rng(seed))
        expected = np.zeros((12, 16), bool)
        for left, top, right, bottom in np.round(boxes * [16, 12, 16, 12]).astype(int):
            expected[top:bottom, left:right] = True
            assert (right - left, bottom - top) != (3, 3)
        np.testing.assert_array_equal(patches.view(12, 16) > 0, expected)
        assert (patches.view(12, 16)[:2, :3] == 1).all()
        pasted += len(boxes) - 1
    assert pasted > 30


def test_the_crop_head_learns_from_the_best_box_on_each_animal_and_the_best_on_none():
    animals = np.array([[0.1, 0.1, 0.3, 0.3], [0.6, 0.6, 0.9, 0.9]])
    grazing, near, clear = [0.25, 0.25, 0.45, 0.45], [0.12, 0.1, 0.32, 0.3], [0.5, 0.0, 0.7, 0.2]
    candidates = np.array([grazing, near, clear, animals[0], [0.0, 0.6, 0.2, 0.8]])
    picture = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
    crops = Crops(size=28, context=1.2, min_confidence=0.3, most=8)
    made = predicted_crops(picture, Example("", animals, np.zeros(2), "", False, "", False), candidates, crops)
    by_box = {target.box: pixels for pixels, target in made}
    assert set(by_box) == {BACKGROUND, 0}
    for box, xyxy_norm in ((BACKGROUND, clear), (0, near)):
        np.testing.assert_array_equal(by_box[box], crop(picture, np.array(xyxy_norm), 28, 1.2).pixels)


def test_a_new_species_is_unknown_and_a_known_one_on_a_new_camera_is_not():
    rng = np.random.default_rng(0)
    species, light = rng.normal(size=(5, 64)), 0.3 * rng.normal(size=(9, 64))

    def described(labels, at):
        return (species[labels] + light[at] + 0.5 * rng.normal(size=(len(labels), 64))).astype(np.float32)

    labels, at = rng.integers(0, 4, 400), rng.integers(0, 8, 400)
    likeness = Likeness(64)
    known, new = (torch.from_numpy(described(each, 8)) for each in (labels, np.full(400, 4)))
    likeness.fit(described(labels, 0), labels, np.zeros(400), share=0.03)
    assert likeness(new).max() < 1e-6, "one camera can't show how a known species varies between cameras"
    likeness.fit(described(labels, at), labels, at, share=0.03)
    assert (likeness(known) > 0.5).float().mean() < 0.1
    assert (likeness(new) > 0.5).float().mean() > 0.95
