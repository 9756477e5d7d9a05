"""Quantisation-aware training rounds as the real INT8 export does, and brings it closer to FP32."""

import copy
import pickle

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from trapline.export.calibration import input_ranges
from trapline.export.graphs import write_graphs
from trapline.export.layers import layers_made_from
from trapline.export.precisions import write_int8
from trapline.inference.exported import open_export
from trapline.models.manifest import Inputs, Manifest
from trapline.models.network import Lesson, Network, TrainingSet
from trapline.models.rounding import CALIBRATION_EXAMPLES, rounding_lessons
from trapline.training.loop import fit

SEEN, UNSEEN = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (2, CALIBRATION_EXAMPLES, 16, 16, 3), "u1"))


def unit(inputs, outputs, kernel, activation, groups=1):
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, groups=groups, bias=False)
    norm = nn.BatchNorm2d(outputs, momentum=1.0)
    nn.init.uniform_(norm.weight, 0.5, 2)
    return nn.Sequential(convolution, norm, activation)


class Mixed(Network):
    """Depthwise, signed and unsigned inputs, a shortcut, and a join of tensors with unlike ranges."""

    inputs = Inputs(frame_hw=(16, 16), nms_iou=0.5)
    qat_epochs = 0

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.stem = unit(3, 16, 3, nn.ReLU6())
        self.depthwise, self.project = unit(16, 16, 3, nn.ReLU(), 16), unit(16, 16, 1, nn.Identity())
        self.inner, self.head = unit(16, 16, 3, nn.SiLU()), nn.Conv2d(32, 5, 1)
        with torch.no_grad():
            self(SEEN)
        self.eval()

    def forward(self, pixels):
        stem = self.stem(pixels.permute(0, 3, 1, 2).float() / 255)
        projected = self.project(self.depthwise(stem))
        joined = torch.cat([F.max_pool2d(stem, 3, 1, 1), projected + self.inner(projected)], dim=1)
        return self.head(joined).flatten(2).transpose(1, 2).split([4, 1], dim=2)

    def graphs(self):
        return {"frame": self}

    def load_pretrained(self, source):
        raise AssertionError

    def lessons(self, data):
        yield from rounding_lessons(self, Imitating(self), self.qat_epochs)


class Imitating(Lesson):
    """To go on giving what it gave."""

    name, epochs, batch_size = "imitating", 1, 16

    def __init__(self, network):
        super().__init__()
        self.network, self.teacher = network, copy.deepcopy(network).requires_grad_(False)

    def __len__(self):
        return len(SEEN)

    def example(self, index, epoch, rng):
        return SEEN[index]

    def forward(self, batch):
        return {"loss": F.mse_loss(self.network(batch)[0], self.teacher(batch)[0])}

    optimizer = schedule = None


def real_int8(network, folder):
    """What the export's runtime gives for unseen pictures."""
    fp32 = folder / "fp32"
    facts = {"arm": "", "recipe": {}, "max_side": 16, "data_hash": "", "cameras": [], "runtime": "onnx"}
    Manifest(classes=["a"], inputs=network.inputs, **facts).save(fp32)
    model = onnx.load(*write_graphs(network, fp32))
    int8 = write_int8(fp32, {"frame": model}, {"frame": input_ranges(model, list(SEEN.numpy()[:, None]))}, {})
    return torch.from_numpy(open_export(int8).run("frame", UNSEEN.numpy())[0])


@torch.no_grad()
def error(network, boxes):
    return float((network(UNSEEN)[0] - boxes).square().mean().sqrt())


def test_it_gives_the_numbers_of_the_real_export(tmp_path):
    network = Mixed()
    list(rounding_lessons(network, Imitating(network), epochs=1))  # Puts the weights on their levels.
    lesson = pickle.loads(pickle.dumps(next(rounding_lessons(network, Imitating(network), epochs=1))))
    real = real_int8(network, tmp_path)
    with lesson.rounding():
        imitated = error(lesson.lesson.network, real)
    assert imitated < 0.1 * error(network, real)


def test_only_the_networks_own_layers_are_rounded_and_not_the_one_that_reads_the_pixels():
    network = Mixed()
    (lesson,) = rounding_lessons(network, Imitating(network), epochs=1)
    assert {name.split(".")[1] for name in lesson.grids} == {"depthwise", "project", "inner", "head"}
    assert all(name.startswith("network.") for name in lesson.grids)


def test_a_layer_that_the_family_spares_is_found_in_the_graph_and_not_rounded_in_training(tmp_path):
    network = Mixed()
    network.unrounded = lambda: [network.project]
    (lesson,) = rounding_lessons(network, Imitating(network), epochs=1)
    assert {name.split(".")[1] for name in lesson.grids} == {"depthwise", "inner", "head"}
    graph = onnx.load(*write_graphs(network, tmp_path)).graph
    others = [torch.randn_like(network.inner[0].weight).numpy()]
    assert layers_made_from(graph, [network.project[0].weight.detach().numpy(), *others]) == ["/project/project.0/Conv"]


def test_a_relu6_spends_no_levels_above_six(tmp_path):
    network = Mixed()
    nn.init.constant_(network.stem[1].weight, 5)
    model = onnx.load(*write_graphs(network, tmp_path))
    assert next(iter(input_ranges(model, list(SEEN.numpy()[:4, None])).values())) == (0, 6)


@torch.no_grad()
def with_outlying_weights(network):
    """A huge weight on a channel that is always zero leaves few levels for the weights that matter."""
    network.depthwise[1].bias[0] = -1e3
    network.project[0].weight[:, 0] = 25


@torch.no_grad()
def with_a_useless_loud_channel(network):
    """It leaves few levels for the channels that matter."""
    network.depthwise[1].weight[0] = 20
    network.project[0].weight[:, 0] = 0


@pytest.mark.parametrize("spoil", [with_outlying_weights, with_a_useless_loud_channel])
def test_int8_of_a_hostile_network_is_closer_to_fp32_after_it(spoil, tmp_path):
    before, after = Mixed(), Mixed()
    spoil(before)
    spoil(after)
    after.qat_epochs = 40
    fit(after, TrainingSet([], None, seed=0))
    rounded, trained = real_int8(before, tmp_path / "before"), real_int8(after, tmp_path / "after")
    assert error(after, trained) < 0.85 * error(before, rounded)
    assert error(before, trained) < 0.85 * error(before, rounded), "it must also be closer to the FP32 that it was"
    assert after.state_dict().keys() == before.state_dict().keys()
    assert torch.equal(after.inner[1].running_mean, before.inner[1].running_mean)
