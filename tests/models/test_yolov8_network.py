"""The network, its loss and its pretrained weights, against Ultralytics' own."""

import functools
import http.server
import io
import os
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import onnx
import onnxruntime
import pytest
import safetensors.torch
import timm
import torch

from trapline.errors import TraplineError
from trapline.export.graphs import write_graphs
from trapline.export.tensorrt_rules import tensorrt_objections
from trapline.models.yolov8 import weights
from trapline.models.yolov8.arm import ARMS, Yolov8Arm
from trapline.models.yolov8.blocks import GlobalAttention
from trapline.models.yolov8.loss import DetectionLoss


def theirs(config, classes=3):
    """With every tensor unlike its initial value, so that a tensor left out shows."""
    from ultralytics.nn.tasks import DetectionModel

    torch.manual_seed(1)
    model = DetectionModel(config, nc=classes, verbose=False)
    model.args = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)
    for name, value in model.state_dict().items():
        if value.is_floating_point() and "dfl" not in name:
            value.add_(torch.randn_like(value) * 0.03)
    return model


def ours(classes=3, **recipe):
    return Yolov8Arm(**{"scale": "n", "image_size": 96} | recipe).build(classes)


def pixels(height=96, width=96):
    return torch.randint(0, 256, (2, height, width, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """As Ultralytics publishes them: a pickled network in half precision."""
    path = tmp_path_factory.mktemp("weights") / "yolov8n.pt"
    model = theirs("yolov8n.yaml", 80).half()
    torch.save({"model": model, "ema": None, "epoch": -1, "train_args": {"project": Path("runs")}}, path)
    return path, model.float().state_dict()


@pytest.mark.parametrize(
    ("scale", "count"), [("n", 3157200), ("s", 11166560), ("m", 25902640), ("l", 43691520), ("x", 68229648)]
)
def test_each_scale_has_the_published_number_of_parameters(scale, count):
    assert sum(value.numel() for value in ours(80, scale=scale).parameters()) == count


@pytest.mark.parametrize(("config", "p2"), [("yolov8n.yaml", False), ("yolov8n-p2.yaml", True)])
def test_boxes_and_scores_equal_ultralytics_on_a_rectangular_frame(config, p2):
    from ultralytics.utils.ops import xywh2xyxy

    peer, network = theirs(config).eval(), ours(p2=p2, image_size=128, rectangular=True).eval()
    network.load_state_dict(peer.state_dict())
    batch = pixels(96, 128)
    with torch.no_grad():
        expected = peer(batch.permute(0, 3, 1, 2) / 255)[0].transpose(1, 2)
        for given in (batch, batch.float()):
            boxes, scores = network.graphs()["frame"](given)
            in_pixels = boxes * torch.tensor([128, 96, 128, 96])
            torch.testing.assert_close(in_pixels, xywh2xyxy(expected[..., :4]), atol=1e-2, rtol=1e-4)
            torch.testing.assert_close(scores, expected[..., 4:], atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize("boxes", [[[8, 10, 60, 50], [40, 30, 90, 95]], []], ids=["boxes", "empty frames"])
@pytest.mark.parametrize(("config", "p2"), [("yolov8n.yaml", False), ("yolov8n-p2.yaml", True)])
def test_the_loss_and_its_gradient_equal_ultralytics(config, p2, boxes):
    from ultralytics.utils.ops import xyxy2xywh

    peer, network = theirs(config).train(), ours(p2=p2).train()
    network.load_state_dict(peer.state_dict())
    xyxy_px, class_ids = torch.tensor(boxes, dtype=torch.float32).view(-1, 4), torch.tensor([2, 0][: len(boxes)]).long()
    truth = {"batch_idx": torch.ones(len(boxes)), "cls": class_ids.float(), "bboxes": xyxy2xywh(xyxy_px) / 96}
    expected = peer({"img": pixels().permute(0, 3, 1, 2) / 255} | truth)[0] / 2
    padded = [torch.stack([torch.zeros_like(each), each]) for each in (class_ids, xyxy_px)]
    terms = DetectionLoss(3, 96, network.model.strides, "ciou")(*network.model(pixels()), *padded)
    torch.testing.assert_close(torch.stack(list(terms.values())), expected, rtol=1e-3, atol=1e-5)
    expected.sum().backward()
    sum(terms.values()).backward()
    got, wanted = (each.get_parameter("model.0.conv.weight").grad for each in (network, peer))
    assert (got - wanted).norm() < 0.01 * wanted.norm()


def test_gam_is_the_thesis_formula():
    torch.manual_seed(0)
    gam, features = GlobalAttention(16).eval(), torch.randn(1, 16, 3, 2)
    first, _, second = gam.channel
    assert (first.weight.shape, gam.spatial[0].weight.shape) == ((4, 16), (4, 16, 7, 7))
    by_place = features[0].flatten(1).T
    channel = torch.sigmoid((by_place @ first.weight.T + first.bias).relu() @ second.weight.T + second.bias)
    weighted = (by_place * channel).T.view(1, 16, 3, 2)
    torch.testing.assert_close(gam(features), weighted * gam.spatial(weighted).sigmoid())


@pytest.mark.parametrize(
    ("gam", "p2", "last"), [(False, False, 21), (True, False, 22), (False, True, 27), (True, True, 28)]
)
def test_gam_and_p2_switch_alone_and_the_audit_looks_at_the_last_neck_layer(gam, p2, last):
    network = ours(gam=gam, p2=p2).eval()
    assert network.audit_layer == f"model.{last}"
    assert isinstance(network.get_submodule("model.9"), GlobalAttention) == gam
    assert network.named_layers() == ({"before GAM": "model.8", "after GAM": "model.9"} if gam else {})
    assert network(pixels())[1].shape == (2, 3**2 + 6**2 + 12**2 + p2 * 24**2, 3)


def test_each_candidate_is_audited_at_the_layer_that_feeds_its_head():
    network = ours(gam=True, p2=True)
    layers = [network.audit_layer_for(candidate) for candidate in (0, 575, 576, 720, 755, 756, 764)]
    assert layers == [f"model.{number}" for number in (19, 19, 22, 25, 25, 28, 28)]


def test_the_four_arms_have_the_thesis_recipe_and_differ_only_in_its_switches():
    recipe = {"scale": "s", "image_size": 640, "learning_rate": 0.01, "weight_decay": 0.0005, "momentum": 0.937}
    recipe |= {"batch_size": 16, "epochs": 180, "optimizer": "sgd", "nms_iou": 0.45}
    improved = {"gam": True, "p2": True}
    baseline = ARMS["yolov8s"].model_dump()
    assert baseline.items() >= (recipe | {"gam": False, "p2": False, "box_loss": "ciou"}).items()
    assert ARMS["yolov8s-wiou"].model_dump() == baseline | {"box_loss": "wiou-v3"}
    assert ARMS["yolov8s-gam"].model_dump() == baseline | improved
    assert ARMS["yolov8s-gam-wiou"].model_dump() == baseline | improved | {"box_loss": "wiou-v3"}


def test_the_cpu_preset_scales_an_arm_down_but_keeps_its_switches_and_what_the_user_set():
    full = ARMS["yolov8s-gam-wiou"]
    small = Yolov8Arm.model_validate(full.model_dump() | {"preset": "cpu", "epochs": 7})
    assert (small.scale, small.epochs, small.gam, small.p2, small.box_loss) == ("n", 7, True, True, "wiou-v3")
    assert small.cost(500, 500)[0] < full.cost(500, 500)[0] / 100
    assert Yolov8Arm.model_validate(small.model_dump(mode="json")) == small


def test_pretrained_weights_reach_every_layer_that_kept_its_shape_though_the_numbers_shift(checkpoint):
    path, source = checkpoint
    network = ours(gam=True, p2=True)
    network.load_pretrained(str(path))
    moved = {str(n): str(n) for n in range(9)} | {"10": "9", "13": "12", "16": "15"}
    moved |= {"23": "16", "25": "18", "26": "19", "28": "21"}
    moved |= {f"29.cv2.{level + 1}": f"22.cv2.{level}" for level in range(3)}
    state = network.state_dict()
    for new, old in moved.items():
        names = [name for name in state if name.startswith(f"model.{new}.")]
        assert names
        for name in names:
            assert torch.equal(state[name], source[name.replace(new, old, 1)]), name
    assert (state["model.29.cv3.1.0.bn.running_var"] == 1).all(), "a reshaped block keeps fresh statistics"


def test_a_trained_model_with_gam_seeds_one_without(tmp_path):
    trained, network = ours(gam=True), ours()
    safetensors.torch.save_file(
        {k: v.contiguous() for k, v in trained.state_dict().items()}, tmp_path / "w.safetensors"
    )
    network.load_pretrained(str(tmp_path / "w.safetensors"))
    assert torch.equal(*(each.model.layer("bottom_up5").cv1.conv.weight for each in (network, trained)))


def test_a_checkpoints_code_is_not_run(checkpoint, tmp_path):
    class Touch:
        def __reduce__(self):
            return io.FileIO, (str(tmp_path / "ran"), "w")

    torch.save({"model": checkpoint[1], "extra": Touch()}, tmp_path / "odd.pt")
    network = ours()
    network.load_pretrained(str(tmp_path / "odd.pt"))
    assert torch.equal(network.state_dict()["model.0.conv.weight"], checkpoint[1]["model.0.conv.weight"])
    assert not (tmp_path / "ran").exists()


def test_a_wrong_file_of_weights_gets_a_message_that_names_it(checkpoint, tmp_path):
    whole = checkpoint[0].read_bytes()
    for name, data in {"empty.pt": b"", "cut.pt": whole[:99999], "page.pt": b"<html>", "a.safetensors": b"x"}.items():
        (tmp_path / name).write_bytes(data)
    torch.save({"fc.weight": torch.ones(1)}, tmp_path / "other.pt")
    torch.save([1, 2], tmp_path / "list.pt")
    network = ours()
    for path in [*tmp_path.iterdir(), tmp_path / "missing.pt", tmp_path]:
        with pytest.raises(TraplineError, match=path.name):
            network.load_pretrained(str(path))
    with pytest.raises(TraplineError, match=r"yolov8n\.pt does not hold the weights of a YOLOv8s"):
        ours(scale="s").load_pretrained(str(checkpoint[0]))


def test_published_weights_are_downloaded_once_and_a_failure_says_the_way_out(checkpoint, tmp_path, monkeypatch):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=checkpoint[0].parent)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(weights, "ULTRALYTICS_RELEASE", f"http://127.0.0.1:{server.server_port}")
        ours().load_pretrained(True)
        with pytest.raises(TraplineError, match=r"yolov8s\.pt could not be downloaded.*404.*train\.pretrained=PATH"):
            ours(scale="s").load_pretrained(True)
        server.shutdown()
    network = ours()
    network.load_pretrained(True)
    assert torch.equal(network.state_dict()["model.0.conv.weight"], checkpoint[1]["model.0.conv.weight"])


@pytest.mark.parametrize("name", ["resnet10t", "mobilenetv3_small_050"])
def test_a_timm_backbone_takes_timms_weights_and_keeps_the_necks_numbers(name, checkpoint, tmp_path):
    classifier = timm.create_model(name)
    safetensors.torch.save_file(classifier.state_dict(), tmp_path / "timm.safetensors")
    network = ours(backbone=name, gam=True, p2=True).eval()
    network.load_pretrained(str(tmp_path / "timm.safetensors"))
    for key, value in network.model.timm.features.state_dict().items():
        assert torch.equal(value, classifier.state_dict()[key])
    assert network.audit_layer == "model.28"
    assert network(pixels())[0].shape == (2, 765, 4)
    torch.save({"fc.weight": torch.ones(1)}, tmp_path / "other.pt")
    for wrong in (tmp_path / "other.pt", checkpoint[0]):
        with pytest.raises(TraplineError, match=f"does not hold the weights of {name}"):
            network.load_pretrained(str(wrong))


@pytest.mark.parametrize("name", ["resnet81", "resnet18.no_such_tag", "test_vit", "hf-hub:timm/resnet18.a1_in1k"])
def test_an_unfit_backbone_is_refused_by_name(name):
    with pytest.raises(TraplineError, match=name):
        ours(backbone=name)


@pytest.mark.parametrize("backbone", [None, "mobilenetv3_small_050"])
def test_the_improved_network_exports_fused_in_operators_that_tensorrt_takes(backbone, tmp_path):
    network, frame = ours(backbone=backbone, gam=True, p2=True), pixels()[:1].float()
    (path,) = write_graphs(network, tmp_path)
    assert tensorrt_objections(path) == []
    assert "BatchNormalization" not in {node.op_type for node in onnx.load(path).graph.node}
    exported = onnxruntime.InferenceSession(path).run(None, {"pixels": frame.numpy()})
    torch.testing.assert_close(tuple(map(torch.from_numpy, exported)), network(frame), atol=1e-5, rtol=1e-3)


def test_importing_ultralytics_leaves_the_process_and_the_home_folder_as_they_were(tmp_path):
    script = """
import os, cv2, torch, trapline
from PIL import Image
def state(): return dict(os.environ), cv2.getNumThreads(), torch.get_num_threads(), Image.open, torch.save
before = state()
import trapline.models.yolo.upstream
assert state() == before
"""
    environment = {
        name: value for name, value in os.environ.items() if name not in ("OMP_NUM_THREADS", "YOLO_CONFIG_DIR")
    }
    environment |= dict.fromkeys(("HOME", "USERPROFILE", "XDG_CONFIG_HOME"), str(tmp_path))
    done = subprocess.run([sys.executable, "-c", script], env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert not list(tmp_path.rglob("*Ultralytics*"))
