"""YOLOv5 and YOLOv7. The pinned numbers come from the authors' code (`yolov5` 7.0.14, `yolov7detect` 1.0.1)."""

import functools
import http.server
import threading

import numpy as np
import pytest
import torch
from torch import nn

from tests.models.family import FamilyTests
from tests.models.yolo import MEMORISING, TRUTH, pixels, seeded, seeded_tensor, summary, worked_logits
from trapline.data.decoding import encode_jpeg
from trapline.data.pictures import Pictures, pack_pictures
from trapline.errors import TraplineError
from trapline.models.families import SHIPPED_ARMS, parse_arm
from trapline.models.network import Example, TrainingSet
from trapline.models.yolo.anchor_fitting import best_possible_recall, box_sizes_px, fit_anchors
from trapline.models.yolo.anchor_loss import AnchorLoss
from trapline.models.yolov5 import network as yolov5
from trapline.models.yolov5.arm import Yolov5Arm
from trapline.models.yolov7.arm import Yolov7Arm
from trapline.training.loop import fit

V5 = functools.partial(Yolov5Arm, scale="n", image_size=128)
V7 = functools.partial(Yolov7Arm, width=0.25, image_size=128)


class TestYolov5(FamilyTests):
    arm = "yolov5"
    changes = MEMORISING | {"epochs": 80, "learning_rate": 0.008, "momentum": 0.85, "gains": (0.05, 4, 4)}


class TestYolov7(FamilyTests):
    arm = "yolov7"
    changes = TestYolov5.changes | {"epochs": 150, "pyramid": "p3-p5", "width": 0.125}


def count(module):
    return sum(value.numel() for value in module.parameters())


def boxed(folder, sizes_px):
    """Pictures of 256×192 with a box each, whose sizes are given as at 128 px."""
    pack_pictures([("picture", encode_jpeg(np.zeros((192, 256, 3), np.uint8)))], folder)
    boxes = [np.array([[0, 0, width / 128, height / 96]], np.float32) for width, height in sizes_px]
    examples = [Example("picture", box, np.array([0]), "burst", False, "camera", False) for box in boxes]
    return TrainingSet(examples, Pictures(folder), seed=0)


@pytest.mark.parametrize(
    ("scale", "published"), [("n", 1872157), ("s", 7235389), ("m", 21190557), ("l", 46563709), ("x", 86749405)]
)
def test_yolov5_has_the_published_number_of_parameters(scale, published):
    assert count(Yolov5Arm(scale=scale).build(80)) == published


@pytest.mark.parametrize(("pyramid", "published"), [("p3-p5", 36905341), ("p3-p6", 70394300)])
def test_yolov7_has_the_published_number_of_parameters_once_fused(pyramid, published):
    """Fusing turns a normalisation into a bias, and adds a RepConv's 1×1 branch to its 3×3."""
    modules = dict(Yolov7Arm(pyramid=pyramid).build(80).named_modules())
    kept = [module for name, module in modules.items() if ".conv2." not in name]
    biases = sum(module.num_features for module in kept if isinstance(module, nn.BatchNorm2d))
    assert biases + sum(count(module) for module in kept if isinstance(module, nn.Conv2d)) == published


def published_checkpoint(arm, path):
    names = {"conv1.conv": "rbr_dense.0", "conv1.bn": "rbr_dense.1", "conv2.conv": "rbr_1x1.0", "conv2.bn": "rbr_1x1.1"}
    weights = {}
    for name, value in arm.build(3).state_dict().items():
        name = functools.reduce(lambda name, pair: name.replace(*pair), names.items(), name)
        weights[name] = seeded_tensor(name, value.shape) if value.ndim else value
    torch.save(weights, path)
    return weights


@pytest.mark.parametrize(
    ("arm", "theirs"),
    [
        (V5(rectangular=True), [-61.6847, -9.7651]),
        (V7(pyramid="p3-p5", image_size=256, rectangular=True), [-73.8616, -39.2515]),
        (V7(pyramid="p3-p6", image_size=256, rectangular=True), [-97.6716, -56.1298]),
    ],
    ids=["YOLOv5", "YOLOv7", "YOLOv7-W6"],
)
def test_a_published_checkpoint_gives_the_authors_boxes_and_scores(arm, theirs, tmp_path):
    published_checkpoint(arm, tmp_path / "theirs.pt")
    network = arm.build(3).eval()
    network.load_pretrained(str(tmp_path / "theirs.pt"))
    assert summary(*network(pixels(*arm.frame_hw))) == pytest.approx(theirs, abs=2e-3)


@pytest.mark.parametrize(
    ("arm", "terms", "gradient"),
    [(V5(), [0.1244745, 0.1697621, 0.0439855], 0.1795000), (V7(), [0.0885235, 0.0878190, 0.0204187], 0.1007277)],
    ids=["three levels", "four levels"],
)
def test_the_loss_and_its_gradient_are_the_authors(arm, terms, gradient):
    body = arm.build(3).model
    loss, logits = AnchorLoss(arm, 3, body.strides), worked_logits(body.strides).requires_grad_()
    got = loss(logits, body.head.anchors_px, *TRUTH).values()
    assert [term.item() for term in got] == pytest.approx(terms, rel=1e-4)
    assert torch.autograd.grad(sum(got), logits)[0].abs().sum().item() == pytest.approx(gradient, rel=1e-4)
    box, objectness, species = loss(logits, body.head.anchors_px, torch.zeros(2, 0), torch.zeros(2, 0, 4)).values()
    assert box == species == 0 < objectness, "empty frames teach objectness alone"


def test_the_level_at_stride_4_leaves_the_published_layers_their_weights(tmp_path):
    weights, network = published_checkpoint(V7(pyramid="p3-p5"), tmp_path / "7.pt"), V7(pyramid="p2-p5").build(3)
    network.load_pretrained(str(tmp_path / "7.pt"))
    assert network.model.strides == [4, 8, 16, 32]
    for name, value in network.named_parameters():
        if name.endswith("conv.weight") and "p2_" not in name and ".conv1." not in name and ".conv2." not in name:
            assert torch.equal(value, weights[name]), name
    with pytest.raises(TraplineError, match=r"7\.pt does not hold the weights of a YOLOv7-W6"):
        V7().build(3).load_pretrained(str(tmp_path / "7.pt"))
    with pytest.raises(TraplineError, match=r"no weights are published for YOLOv7 at width 0\.25"):
        network.load_pretrained(True)


def test_weights_are_downloaded_by_scale_and_a_failure_says_every_way_out(tmp_path, monkeypatch):
    weights = published_checkpoint(V5(), tmp_path / "yolov5n.pt")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler, network = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path), V5().build(7)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(yolov5, "RELEASE", f"http://127.0.0.1:{server.server_port}")
        network.load_pretrained(True)
        with pytest.raises(TraplineError, match=r"yolov5s\.pt could not.*pretrained=PATH.*backbone=.*pretrained=false"):
            V5(scale="s").build(3).load_pretrained(True)
        server.shutdown()
    assert torch.equal(network.get_parameter("model.23.cv3.conv.weight"), weights["model.23.cv3.conv.weight"])


def test_k_means_finds_planted_sizes_and_recall_counts_the_boxes_within_a_factor_of_four():
    planted = np.array([[10, 20], [60, 30], [200, 300]])
    sizes_px = planted.repeat(50, axis=0) * np.random.default_rng(0).lognormal(0, 0.05, (150, 2))
    np.testing.assert_allclose(fit_anchors(sizes_px, 3, seed=0), planted, rtol=0.03)
    assert fit_anchors(planted.repeat(50, axis=0), 4, seed=0) is None
    assert best_possible_recall(np.array([[39, 6], [40, 20], [10, 5], [3, 79]]), planted[:1]) == 0.5


FITTING = [(8 + 9 * step, 80 - 5 * step) for step in range(12)]
SLIVERS = [(1.2 + step / 10, 30 + 5 * step) for step in range(12)]


@pytest.mark.parametrize(
    ("arm", "sizes_px", "fitted", "recall"),
    [
        (V5(), FITTING, False, 1),
        (V5(), FITTING + SLIVERS, True, 1),
        (V5(anchors="published"), FITTING + SLIVERS, False, 0.5),
        (V7(), FITTING, True, 1),
        (V7(), SLIVERS[:3], False, 0),
    ],
    ids=["auto keeps good ones", "auto replaces poor ones", "published", "fitted", "too few boxes"],
)
def test_anchors_are_chosen_reported_and_kept_with_the_weights(arm, sizes_px, fitted, recall, tmp_path, capsys):
    data, network, loaded = boxed(tmp_path, sizes_px), arm.build(1), arm.build(1)
    np.testing.assert_allclose(box_sizes_px(data, 128), sizes_px, rtol=1e-5)
    list(network.lessons(data))
    assert network.model.head.anchors_px.equal(loaded.model.head.anchors_px) != fitted
    assert f"best possible recall of {recall:.3f} on {len(sizes_px)} boxes" in capsys.readouterr().err
    loaded.load_state_dict(network.state_dict())
    assert loaded.facts()["best_possible_recall"] == recall
    areas = [width * height for level in loaded.facts()["anchors_px_by_stride"].values() for width, height in level]
    assert not fitted or areas == sorted(areas)
    assert torch.equal(*(each.eval()(pixels(128, 128))[0] for each in (network, loaded)))


@pytest.mark.parametrize(
    ("changes", "first_trained"),
    [({}, "47"), ({"pretrained": False}, "1"), ({"backbone": "mobilenetv3_small_050"}, "19")],
    ids=["pretrained", "random", "timm"],
)
def test_yolov7_freezes_its_backbone_unless_that_is_random(changes, first_trained, tmp_path):
    network = V7(width=0.125, epochs=1, **changes).build(1)
    before = {name: value.clone() for name, value in network.state_dict().items()}
    fit(network, boxed(tmp_path, FITTING[:4]))
    changed = [name.split(".")[1] for name, value in network.state_dict().items() if not value.equal(before[name])]
    assert (changed[0], changed[-1]) == (first_trained, "118")


def test_yolov7_ships_its_papers_recipe(tmp_path):
    arm = SHIPPED_ARMS["yolov7"]
    assert (arm.image_size, arm.epochs, arm.batch_size, arm.freeze_backbone, arm.nms_iou) == (960, 50, 16, True, 0.5)
    lesson = V7().build(1).lesson(boxed(tmp_path, FITTING))
    optimizer = lesson.optimizer()
    lesson.schedule(optimizer, 100, 10)
    weights = optimizer.param_groups[1]
    assert (type(optimizer), weights["weight_decay"]) == (torch.optim.Adam, 5e-5)
    assert weights["lr"] == pytest.approx(1e-4 * (1 - 0.9 * 0.0954915)), "a fifth of the way along a cosine"


def test_a_candidate_is_audited_at_the_layer_that_feeds_its_level():
    network = seeded(V7().build(3)).eval()
    for candidate, layer in {0: 114, 767: 114, 768: 115, 1007: 116, 1008: 117, 1019: 117}.items():
        assert network.audit_layer_for(candidate) == f"model.{layer}"
        score = network(pixels(128, 128))[1][0, candidate].sum()
        assert torch.autograd.grad(score, network.get_parameter(f"model.{layer}.conv.weight"))[0].any()


def test_a_frame_that_stride_64_does_not_divide_is_refused():
    assert V7(image_size=960, rectangular=True).frame_hw == (768, 960)
    with pytest.raises(TraplineError, match=r"stride of 64.*160×160"):
        V7(image_size=160).build(3)


@pytest.mark.parametrize("name", ["yolov5", "yolov7", "yolo11n", "yolo26n"])
def test_the_cpu_preset_needs_no_coco_weights_and_a_quick_run_no_backbone(name):
    full = SHIPPED_ARMS[name]
    small = parse_arm(full.model_dump() | {"preset": "cpu"})
    assert small.build(3).model.timm
    assert small.cost(500, 500)[0] < full.cost(500, 500)[0] / 20
    assert parse_arm(small.model_dump(mode="json")) == small
    assert (full.shrunk().backbone, full.shrunk().pretrained) == (None, False)
