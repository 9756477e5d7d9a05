"""YOLOv6 and RepACID: the published sizes, exact fusion, and an optimiser that follows the branches."""

import copy
import math
import pickle
import shutil

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from tests.conftest import run_stages, small_params
from tests.models.family import FamilyTests
from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.errors import TraplineError
from trapline.files import read_json
from trapline.models.families import SHIPPED_ARMS, parse_arm
from trapline.models.network import TrainingSet
from trapline.models.yolov6.blocks import Block, BranchedBlock, LinearBlock, PlainBlock, replace_blocks
from trapline.models.yolov6.heads import AnchorAid, Cells, Head
from trapline.models.yolov6.loss import varifocal_loss
from trapline.models.yolov6.network import Yolov6
from trapline.project.layout import Project
from trapline.training.examples import training_examples


def small(name, **changes):
    return parse_arm(SHIPPED_ARMS[name].shrunk().model_dump() | {"image_size": 64} | changes)


@pytest.fixture(scope="module")
def data(prepared):
    train = Catalog.load(prepared.path("splits")).in_splits("train").fully_labelled()
    examples = [each for each in training_examples(train, train.classes) if len(each.class_ids)]
    return TrainingSet(examples[:16], Pictures(prepared.path("catalog")), seed=0)


def batch_of(lesson, step):
    rng = np.random.default_rng(step)
    return lesson.collate([lesson.example(index, 0, rng) for index in rng.permutation(len(lesson))[:4]])


class TestRepAcid(FamilyTests):
    arm = "repacid"
    changes = {"epochs": 140, "hsv": (0, 0, 0), "zoom": 0, "translate": 0, "flip": 0}


def deployed_size(arm, classes):
    """Million parameters with batch norm folded, and GFLOP at 640 px."""
    with torch.device("meta"):
        network = arm.build(classes).eval()
        with FlopCounterMode(display=False) as counter:
            network(torch.zeros(1, 640, 640, 3))
    folded = sum(module.num_features for module in network.modules() if isinstance(module, nn.BatchNorm2d))
    return (sum(value.numel() for value in network.parameters()) - folded) / 1e6, counter.get_total_flops() / 1e9


@pytest.mark.parametrize(("width", "parameters", "gflop"), [(0.25, 4.7, 11.4), (0.5, 18.5, 45.3)])
def test_its_size_is_that_of_the_published_yolov6_n_and_s(width, parameters, gflop):
    """The figures are in the README of meituan/YOLOv6, for release 0.3.0."""
    size = deployed_size(SHIPPED_ARMS["yolov6n"].model_copy(update={"width": width}), 80)
    assert size[0] == pytest.approx(parameters, abs=0.06)
    assert size[1] == pytest.approx(gflop, rel=0.015)


def test_two_heads_save_what_the_paper_says():
    three, two = (deployed_size(SHIPPED_ARMS["yolov6n"].model_copy(update={"heads": heads}), 7) for heads in (3, 2))
    assert round(three[0] - two[0], 2) == 0.24
    assert three[1] - two[1] == pytest.approx(1.52, rel=0.04)


@pytest.mark.parametrize(("name", "branches"), [("yolov6n", [(3, 3), (1, 1)]), ("repacid", [(3, 3), (1, 3), (3, 1)])])
def test_fusion_changes_no_output(name, branches):
    torch.manual_seed(0)
    network, pixels = small(name).build(3).double(), torch.randint(256, (3, 64, 64, 3))
    network.model.image = lambda pixels: pixels.permute(0, 3, 1, 2).double() / 255
    replace_blocks(network.model, lambda block: BranchedBlock(*block.shape))
    stem, inner = network.model.stages[0][0], network.model.stages[1][1]
    assert [convolution.kernel_size for convolution in stem.convolutions] == branches
    assert (len(stem.norms), len(inner.norms)) == (len(branches), len(branches) + 1)
    with torch.no_grad():
        for value in network.parameters():
            value += 0.2 * torch.randn_like(value)
        for module in network.modules():
            module.momentum = 1.0
        network.train()(pixels)
        before = network.eval().model(pixels)
        replace_blocks(network.model, BranchedBlock.fused)
        after = network.model(pixels)
    assert before[1].std(dim=0).min() > 1e-3, "the pictures must make a difference"
    torch.testing.assert_close(after, before, rtol=1e-9, atol=1e-9)
    assert network.state_dict().keys() == small(name).build(3).state_dict().keys()


class Csla(Block):
    """The paper's block as it draws it: a convolution for each branch, constant scales, and a trained identity."""

    def __init__(self, linear):
        super().__init__(*linear.shape)
        self.weights, self.identity, self.norm = linear.weights, linear.identity, linear.norm
        self.scales = [scale.detach().double()[:, None, None] for scale in linear.scales]

    def forward(self, features):
        total = features * self.identity[:, 0] if self.has_identity else 0
        for weight, scale in zip(self.weights, self.scales, strict=True):
            padding = [side // 2 for side in weight.shape[2:]]
            total = total + scale * F.conv2d(features, weight, stride=self.shape[2], padding=padding)
        return self.norm(total).relu()


def test_the_optimiser_follows_the_branched_network_step_for_step(data, monkeypatch):
    torch.manual_seed(0)
    network = small("repacid-opt", weight_decay=0.05, warmup_epochs=0.5).build(4).double()
    monkeypatch.setattr(type(network.model), "image", lambda _, pixels: pixels.permute(0, 3, 1, 2).double() / 255)
    lessons = network.lessons(data)
    search = next(lessons).double()
    branched = copy.deepcopy(search)
    with torch.no_grad():  # As if the search had found these.
        for found, block in zip(search.modules(), branched.modules(), strict=True):
            if isinstance(found, LinearBlock):
                for scales in zip([*found.scales, found.identity], [*block.scales, block.identity], strict=True):
                    if scales[0] is not None:
                        scales[1].copy_(scales[0].uniform_(0.3, 1.5))
    plain = pickle.loads(pickle.dumps(next(lessons))).double()
    branched.arm, branched.epochs = plain.arm, plain.epochs
    replace_blocks(branched.layers, Csla)
    assert {type(block) for block in plain.modules() if isinstance(block, Block)} == {PlainBlock}
    optimizers, first = {lesson: lesson.optimizer() for lesson in (branched, plain)}, plain.state_dict()
    assert type(optimizers[branched]) is torch.optim.SGD
    first = first["layers.stages.0.0.convolution.weight"].clone()
    for step in range(8):
        pixels, *truth = batch_of(plain, step)
        outputs = []
        for lesson, optimizer in optimizers.items():
            lesson.schedule(optimizer, step, 4)
            outputs.append(lesson.layers(pixels))
            sum(lesson.loss(*outputs[-1], truth[0], truth[1].double()).values()).backward()
            optimizer.step()
            optimizer.zero_grad()
        torch.testing.assert_close(*outputs, rtol=1e-8, atol=1e-8)
    assert (plain.layers.stages[0][0].convolution.weight - first).abs().max() > 1e-3


def test_hyper_search_trains_the_scales(data):
    search = next(small("repacid-opt").build(4).lessons(data))
    optimizer = search.optimizer()
    for step in range(2):  # The predictions' weights start at zero, and pass nothing back at first.
        sum(search(batch_of(search, step)).values()).backward()
        optimizer.step()
    scales = [scale for block in search.modules() if isinstance(block, LinearBlock) for scale in block.scales]
    assert scales
    assert all((scale != 1).any() for scale in scales)


def test_the_gradient_multiplier_is_the_papers():
    block = LinearBlock(2, 2, 1, ((3, 3), (1, 3), (3, 1)))
    for scale, value in zip(block.scales, (1, 2, 3), strict=True):
        nn.init.constant_(scale, value)
    assert block.gradient_multiplier()[0].tolist() == [
        [[1, 10, 1], [5, 15, 5], [1, 10, 1]],
        [[1, 10, 1], [5, 14, 5], [1, 10, 1]],
    ]


def test_varifocal_loss_of_a_worked_example():
    loss = varifocal_loss(torch.tensor([0.0, math.log(3)]), torch.tensor([0.8, 0]), torch.tensor([True, False]))
    assert float(loss) == pytest.approx(0.8 * math.log(2) + 0.75 * 0.75**2 * math.log(4))


def test_each_cells_anchors_start_around_its_centre():
    anchors_px = np.array([[10, 20], [30, 10], [40, 60], [80, 50]])
    aid = AnchorAid([Head(8, 3, dfl=False)] * 2, [16, 32], anchors_px)
    outputs = aid([(torch.rand(1, 8, side, side),) * 2 for side in (4, 2)])
    boxes = Cells((64, 64), [16, 32], repeats=2).boxes_px(torch.cat([sides for sides, _ in outputs], dim=1))[0]
    assert boxes[2:4].tolist() == [[19, -2, 29, 18], [9, 3, 39, 13]]
    assert boxes[-2:].tolist() == [[28, 18, 68, 78], [8, 23, 88, 73]]


@pytest.mark.parametrize(("name", "anchors"), [("yolov6n", 9), ("repacid", 4)])
def test_the_anchors_are_fitted_and_reported_and_a_batch_with_no_box_trains_every_weight(name, anchors, data, capsys):
    lesson = next(small(name).build(4).lessons(data))
    said = "".join(capsys.readouterr())
    assert said.count("×") == anchors
    assert "best possible recall is 1.000" in said
    pixels, class_ids, xyxy_px = batch_of(lesson, 0)
    terms = lesson((pixels, class_ids[:, :0], xyxy_px[:, :0]))
    assert terms.keys() == {"box_loss", "class_loss", "anchor_loss"} | ({"dfl_loss"} if name == "repacid" else set())
    sum(terms.values()).backward()
    assert all(value.grad.isfinite().all() for value in lesson.parameters())  # DDP waits for each.


def test_with_too_few_boxes_it_trains_without_anchors(data):
    lesson = next(small("yolov6n").build(4).lessons(TrainingSet(data.examples[:4], data.pictures, seed=0)))
    assert "anchor_loss" not in lesson(batch_of(lesson, 0))


def test_a_timm_backbone_feeds_its_neck():
    boxes, scores = small("repacid", backbone="resnet18.a1_in1k").build(3).eval()(torch.zeros(1, 64, 64, 3))
    assert (boxes.shape, scores.shape) == ((1, 20, 4), (1, 20, 3))


def test_it_refuses_what_it_cannot_do():
    with pytest.raises(ValueError, match="Set 'optimizer' to sgd"):
        small("repacid-opt", optimizer="adamw")
    with pytest.raises(TraplineError, match="trains from random weights"):
        small("repacid").build(3).load_pretrained(True)


def test_the_real_stages_take_it_through_qat_to_exports_of_one_branch(prepared, tmp_path, monkeypatch):
    monkeypatch.setattr(Yolov6, "unrounded", lambda network: [network.model.stages[1]])
    project = Project(tmp_path / "project")
    shutil.copytree(prepared.root, project.root, ignore=shutil.ignore_patterns("arms"))
    recipe = small("repacid", epochs=3, qat_epochs=1, batch_size=8, validate_every=3).model_dump(mode="json")
    few = {"max_images": 8, "max_scored_images": 8, "calibration_images": 8, "min_int8_agreement": 0, "max_drop": 1}
    params = small_params(active=["repacid"], arms={"repacid": recipe}, export=few)
    run_stages(project, params, "train", "evaluate", "audit", "export")
    history = read_json(project.path("model", "repacid") / "history.json")
    assert [epoch["lesson"] for epoch in history] == ["yolov6"] * 3 + ["yolov6-qat"]
    export = project.path("export", "repacid")
    results = read_json(export / "export.json")["precisions"]
    assert {name: result["reasons"] for name, result in results.items()} == {"fp32": [], "fp16": [], "int8": []}
    assert len(results["int8"]["float_layers"]) == 2
    graph = onnx.load(export / "int8" / "frame.onnx").graph
    rounded = {node.output[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    assert [node.input[1] in rounded for node in graph.node if node.op_type == "Conv"][:4] == [False] * 3 + [True]
    graph = onnx.load(export / "fp32" / "frame.onnx").graph
    assert {tuple(each.dims[2:]) for each in graph.initializer if len(each.dims) == 4} == {(1, 1), (2, 2), (3, 3)}
    assert "BatchNormalization" not in {node.op_type for node in graph.node}
