from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.audit.scenes import BANNER, SIDE, Spotter, coloured_square
from trapline.audit.alterations import box_mask
from trapline.audit.banner import Banner
from trapline.audit.heat import feature_maps, find_layer, grad_cam
from trapline.audit.trials import heat_figures
from trapline.data.detections import Found
from trapline.errors import TraplineError
from trapline.models.yolov8.arm import Yolov8Arm

BOX = np.array([[24, 32, 40, 48]]) / SIDE
PICTURE = coloured_square(0, np.random.default_rng(0), (24, 32))[0]
FOUND = Found(BOX, np.ones(1), np.eye(3)[:1], np.array([31]))


def test_grad_cam_weighs_each_channel_by_its_mean_gradient():
    network = Spotter()
    features = network.layers[0](torch.from_numpy(PICTURE).permute(2, 0, 1)[None].float())[0].numpy()
    features[:, :BANNER] = 0

    def score(shift):
        hook = network.layers[0].register_forward_hook(lambda *call: call[2] + torch.tensor(shift)[:, None, None])
        with hook:
            return network(torch.from_numpy(PICTURE[None]))[1][0, 31, 0].item()

    weights = [score(step) - score(-step) for step in np.eye(3, dtype=np.float32) * 0.005]
    expected = np.tensordot(weights, features, 1).clip(0)
    (heat,) = grad_cam(network, PICTURE, FOUND, "layers.0")
    assert heat.values == pytest.approx(expected / expected.max(), abs=1e-3)


def test_a_frozen_layer_followed_by_an_in_place_one_gives_heat_on_the_animal():
    with torch.no_grad():
        (heat,) = grad_cam(Spotter(), PICTURE, FOUND)
    assert heat.layer == "layers.1"
    assert heat_figures(heat.values, BOX, Banner())["heat_in_box"] > 0.9


def test_heat_leaves_out_the_letterbox():
    (heat,) = grad_cam(Spotter(), PICTURE[16:48], FOUND.take(np.array([0])))
    assert heat.values.shape == (32, SIDE)
    assert heat_figures(heat.values, np.array([[24 / 64, 0.5, 40 / 64, 1]]), Banner())["heat_in_box"] > 0.9


def test_a_layer_that_a_detection_does_not_depend_on_gives_no_map_rather_than_a_blank_one():
    assert grad_cam(Spotter(), np.zeros_like(PICTURE), FOUND) == [None]


@pytest.mark.parametrize("name", ["layers.0", "0", "before pooling"])
def test_a_layer_is_found_by_name_number_or_caption(name):
    assert find_layer(Spotter(), name) == "layers.0"


def test_a_misspelt_layer_is_refused_with_a_suggestion():
    with pytest.raises(TraplineError, match=r"'layer\.0'.*Try: layers\.0"):
        find_layer(Spotter(), "layer.0")


def test_a_layer_outside_the_frame_graph_is_refused():
    network = Spotter()
    network.unused = torch.nn.Identity()
    with pytest.raises(TraplineError, match="'unused' gives no feature map"):
        grad_cam(network, PICTURE, FOUND, "unused")


def test_feature_maps_are_brightest_on_the_animal_and_leave_no_hook():
    network = Spotter()
    maps = feature_maps(network, PICTURE)
    assert list(maps) == ["before pooling", "after pooling"]
    assert all(heat.values[box_mask(BOX, PICTURE.shape)].mean() > 0.8 for heat in maps.values())
    assert not any(module._forward_hooks for module in network.modules())


def test_figures_of_a_worked_map():
    heat = np.zeros((10, 10))
    heat[0, :4], heat[5, 5] = 0.75, 1
    figures = heat_figures(heat, np.array([[0.5, 0.5, 0.7, 0.7]]), Banner(top=0.1))
    assert figures == {"heat_in_box": 0.25, "chance": 0.04, "pointing": 1, "banner_flagged": 1}


def test_even_heat_is_at_chance_and_neither_points_nor_flags():
    figures = heat_figures(np.ones((10, 10)), np.array([[0, 0, 0.3, 0.3]]), Banner(bottom=0.2))
    assert figures == {"heat_in_box": 0.09, "chance": 0.09, "pointing": 0, "banner_flagged": 0}


def test_the_improved_yolov8_shows_gam_and_has_heat_for_each_of_its_four_heads():
    torch.manual_seed(0)
    network = Yolov8Arm(scale="n", gam=True, p2=True, image_size=SIDE).build(3)
    with torch.no_grad():  # Until its batch norms have statistics, a new network's activations fade to nothing.
        torch.optim.swa_utils.update_bn([torch.from_numpy(np.stack([PICTURE, PICTURE[::-1]]))], network)
    maps = feature_maps(network.eval(), PICTURE)
    assert {caption: heat.layer for caption, heat in maps.items()} == {"before GAM": "model.8", "after GAM": "model.9"}
    first_of_each_head = np.cumsum([0, 16**2, 8**2, 4**2])
    heats = grad_cam(network, PICTURE, replace(FOUND.take(np.zeros(4, int)), candidate=first_of_each_head))
    assert [heat.layer for heat in heats] == ["model.19", "model.22", "model.25", "model.28"]
    assert find_layer(network, "28") == "model.28"
