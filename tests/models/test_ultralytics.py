"""Ultralytics' detectors by name or layout, against Ultralytics' own network and loss."""

from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from ruamel.yaml import YAML

from tests.models.family import FamilyTests
from tests.models.yolo import MEMORISING, TRUTH, pixels, seeded
from trapline.errors import TraplineError
from trapline.export.graphs import write_graphs
from trapline.export.tensorrt_rules import tensorrt_objections
from trapline.models.families import parse_arm
from trapline.models.folder import load_network, save_model
from trapline.models.manifest import Manifest
from trapline.models.network import TrainingSet
from trapline.models.ultralytics import network as family
from trapline.models.ultralytics.arm import UltralyticsArm
from trapline.models.yolo.upstream import Conv

OWN = """
activation: nn.ReLU()
backbone:
  - [-1, 1, Conv, [16, 3, 2]]
  - [-1, 1, Conv, [16, 3, 2]]
  - [-1, 1, Conv, [32, 3, 2]]
  - [-1, 1, Conv, [32, 3, 2]]
head:
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 2], 1, Concat, [1]]
  - [-1, 1, C2f, [32]]
  - [[-1, 3], 1, Detect, [nc]]
"""


class TestUltralytics(FamilyTests):
    arm = "yolo11n"
    changes = MEMORISING | {"epochs": 110, "zoom": 0.1, "translate": 0.05}


def ours(model, classes=3, **recipe):
    return UltralyticsArm(model=model, **{"image_size": 128} | recipe).build(classes)


def own(old="", new=""):
    return YAML().load(OWN.replace(old, new))


def theirs(name):
    from ultralytics.nn.tasks import DetectionModel

    peer = seeded(DetectionModel(f"{name}.yaml", nc=3, verbose=False))
    peer.args = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5, epochs=100)
    return peer


@pytest.mark.parametrize(("name", "published"), [("yolo11n", 2624080), ("yolo12s", 9284096), ("yolo26n", 2572280)])
def test_a_model_has_the_published_number_of_parameters(name, published):
    assert sum(value.numel() for value in ours(name, 80).parameters()) == published


@pytest.mark.parametrize(
    ("name", "end_to_end"), [("yolo11n", False), ("yolo12n", False), ("yolo26n", True), ("yolo26n-p6", False)]
)
def test_a_checkpoint_gives_ultralytics_boxes_and_scores(name, end_to_end, tmp_path):
    from ultralytics.utils.ops import xywh2xyxy

    peer, network = theirs(name).eval(), ours(name, image_size=256, rectangular=True, end_to_end=end_to_end).eval()
    torch.save({"model": peer, "ema": None, "train_args": {"project": Path("runs")}}, tmp_path / "theirs.pt")
    network.load_pretrained(str(tmp_path / "theirs.pt"))
    batch = pixels(192, 256)
    with torch.no_grad():
        (decoded, raw), (boxes, scores) = peer(batch.permute(0, 3, 1, 2) / 255), network(batch)
        expected = (peer.model[-1]._inference(raw["one2one"]) if end_to_end else decoded).transpose(1, 2)
    torch.testing.assert_close(boxes * torch.tensor([256, 192] * 2), xywh2xyxy(expected[..., :4]), atol=0.05, rtol=1e-3)
    torch.testing.assert_close(scores, expected[..., 4:], atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(("name", "epoch"), [("yolo11n", 0), ("yolo26n", 0), ("yolo26n", 60), ("yolov10n", 99)])
def test_the_loss_and_its_gradient_equal_ultralytics(name, epoch):
    from ultralytics.utils.ops import xyxy2xywh

    peer, network = theirs(name).train(), ours(name).train()
    peer.model[-1].bias_init()
    network.load_state_dict(peer.state_dict())
    peer.criterion, lesson = peer.init_criterion(), network.lesson(TrainingSet([], None, 0))
    for _ in range(epoch):
        peer.criterion.update()
    lesson.schedule(lesson.optimizer(), epoch * 10 + 3, 10)
    (class_ids, xyxy_px), real = TRUTH, TRUTH[1].any(-1)
    truth = {"batch_idx": real.nonzero()[:, 0], "cls": class_ids[real], "bboxes": xyxy2xywh(xyxy_px[real]) / 128}
    expected = peer({"img": pixels(128, 128).permute(0, 3, 1, 2) / 255} | truth)[0] / 2
    terms = torch.stack(list(lesson.loss(*network.model(pixels(128, 128)), *TRUTH).values()))
    torch.testing.assert_close(terms, expected, rtol=2e-3, atol=1e-5)
    (expected.sum() + terms.sum()).backward()
    got, wanted = (each.get_parameter("model.0.conv.weight").grad for each in (network, peer))
    assert (got - wanted).norm() < 0.01 * wanted.norm()


@pytest.mark.parametrize("name", ["yolo12n", "yolo26n"])
def test_later_models_export_in_operators_that_tensorrt_takes(name, tmp_path):
    assert tensorrt_objections(*write_graphs(ours(name, image_size=64), tmp_path)) == []


def test_a_model_folder_holds_its_own_layout(tmp_path):
    arm = UltralyticsArm(model=own(), image_size=64)
    network = seeded(arm.build(2)).eval()
    assert (type(network.get_submodule("model.0.act")), type(Conv.default_act)) == (torch.nn.ReLU, torch.nn.SiLU)
    facts = {"arm": "own", "classes": ["a", "b"], "max_side": 64, "data_hash": "", "cameras": []}
    save_model(network, Manifest(recipe=arm.model_dump(mode="json"), inputs=network.inputs, **facts), tmp_path)
    loaded = load_network(tmp_path, Manifest.load(tmp_path))
    torch.testing.assert_close(loaded(pixels(64, 64)), network(pixels(64, 64)), rtol=0, atol=0)
    assert [loaded.audit_layer_for(candidate) for candidate in (63, 64)] == ["model.6", "model.3"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("nn.ReLU()", "print('evaluated')", "at 'activation'"),
        ("C2f, [32]", "print, [32]", "layer 6 is print, which is not one of"),
        ("C2f, [32]", "TorchVision, [32]", "layer 6 is TorchVision"),
        ("nearest", "layers", "the argument 'layers'"),
        ("Detect", "Segment", "its last layer is Segment"),
        ("[-1, 2]", "[-1, 9]", "layer 5 reads .* only read earlier layers"),
        ("activation", "kpt_shape", "at 'kpt_shape'"),
    ],
)
def test_a_layout_can_only_name_layers_and_is_refused_as_it_is_read(old, new, message):
    with pytest.raises(TraplineError, match=message):
        parse_arm({"family": "ultralytics", "model": own(old, new)})


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"model": "yolo11n-seg"}, "its last layer is Segment"),
        ({"model": "rtdetr-l"}, "its last layer is RTDETRDecoder"),
        ({"model": "yolov11n"}, r"no model 'yolov11n' \(the nearest is yolo11\)"),
        ({"model": "mine.yaml"}, "model=@FILE.yaml"),
        ({"model": "yolo11q"}, "no scale 'q'. Choose from: n, s, m, l, x"),
        ({"model": "yolo11n", "scale": "s"}, "'scale' is s, but the model is yolo11n"),
    ],
)
def test_an_unfit_name_is_refused_when_the_run_is_planned(recipe, message):
    with pytest.raises(TraplineError, match=message):
        UltralyticsArm(**recipe).cost(1, 1)


@pytest.mark.parametrize(("old", "new"), [("[-1, 2]", "[-1, 1]"), ("C2f, [32]", "C2f, []")])
def test_layers_that_do_not_fit_together_are_refused(old, new):
    with pytest.raises(TraplineError, match="don't fit together"):
        ours(own(old, new))
    assert type(Conv.default_act) is torch.nn.SiLU


def test_published_weights_are_asked_for_by_ultralytics_names(monkeypatch):
    def asked(_source, _release, name):
        raise LookupError(name)

    monkeypatch.setattr(family, "checkpoint_file", asked)
    for model, file in {"yolo26n": "yolo26n.pt", "yolov5n-p6": "yolov5n6u.pt"}.items():
        with pytest.raises(LookupError, match=file):
            ours(model).load_pretrained(True)
    for model in ("yolo26n-p2", own()):
        with pytest.raises(TraplineError, match=r"publishes no weights.*pretrained=false"):
            ours(model).load_pretrained(True)
