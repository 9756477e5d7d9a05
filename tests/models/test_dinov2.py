"""The frozen backbone, its stored features and the species classifier."""

import numpy as np
import pytest
import timm
import torch
from scipy.special import softmax
from timm.data import resolve_model_data_config

from trapline import TraplineError
from trapline.models.dinov2 import backbone as backbone_module
from trapline.models.dinov2.arm import Dinov2Arm
from trapline.models.dinov2.backbone import FrozenBackbone
from trapline.models.dinov2.species import fit_species, held_out_logits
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
