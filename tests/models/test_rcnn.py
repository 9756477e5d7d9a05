"""The R-CNN family, against torchvision's own networks and operators."""

import shutil

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from torch import nn
from torch.overrides import TorchFunctionMode
from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights, MaskRCNN_ResNet50_FPN_Weights
from torchvision.models.detection import fasterrcnn_resnet50_fpn as torchvision_faster_rcnn
from torchvision.ops import MultiScaleRoIAlign, deform_conv2d

import trapline
from tests.conftest import run_stages, small_params
from tests.models.family import FamilyTests
from trapline.audit.heat import grad_cam
from trapline.data import masks
from trapline.data.boxes import iou, to_px
from trapline.data.preprocessing import letterbox
from trapline.errors import TraplineError
from trapline.files import read_json
from trapline.models.families import SHIPPED_ARMS, parse_arm
from trapline.models.network import TrainingSet
from trapline.models.rcnn import search
from trapline.models.rcnn.deformable import DeformableConv
from trapline.models.rcnn.fixed_shapes import STRIDES, pooled
from trapline.project.params_file import params_here
from trapline.store import Store
from trapline.training.examples import training_examples

MEMORISING = {"epochs": 60, "flip": 0, "batch_size": 5, "learning_rate": 0.004}


def changed(name, **changes):
    return parse_arm(SHIPPED_ARMS[name].model_dump() | changes)


def count(*modules):
    return sum(parameter.numel() for module in modules for parameter in module.parameters())


class TestRcnn(FamilyTests):
    arm = "rcnn"
    changes = MEMORISING | {"epochs": 40, "proposals": 100}

    def test_heat_lies_in_the_region_that_it_saw(self, detector, network, few, pictures):
        picture = pictures.read(few.images["file"][0])
        found = detector.detect([picture])[0].take(np.arange(1))
        (heat,) = grad_cam(network, picture, found)
        region = network.search(letterbox(picture, network.inputs.frame_hw).pixels)[found.candidate[0]]
        y, x = np.nonzero(heat.values)
        margins = np.tile(region[2:] - region[:2], 2) * 0.09 + 1
        assert (np.array([x.min(), y.min(), -x.max(), -y.max()]) >= region * [1, 1, -1, -1] - margins).all()
        assert len(x) < heat.values.size / 2


class TestDeformableFastRcnn(FamilyTests):
    arm = "deformable-fast-rcnn"
    changes = MEMORISING | {"proposals": 100}

    def test_has_learnt_offsets(self, network):
        layers = [module for module in network.modules() if isinstance(module, DeformableConv)]
        assert layers
        assert all(layer.offsets.weight.any() for layer in layers)


class TestFasterRcnn(FamilyTests):
    arm = "faster-rcnn"
    changes = MEMORISING


class TestDeformableMaskRcnn(FamilyTests):
    arm = "deformable-mask-rcnn"
    changes = MEMORISING | {"epochs": 80, "regions": 16}

    def test_says_that_it_derives_masks_from_boxes(self, network, few, pictures, capsys):
        next(network.lessons(TrainingSet(training_examples(few, few.classes), pictures, seed=0)))
        assert f"{len(few.boxes)} of {len(few.boxes)} boxes have no mask" in capsys.readouterr().err
        assert network.facts() == {"masks_given": 0, "masks_derived_from_boxes": len(few.boxes)}

    def test_its_mask_head_has_learnt_the_ellipse(self, network, few, pictures):
        example, heads = training_examples(few, few.classes)[0], network.roi_heads
        view = letterbox(pictures.read(example.file), network.inputs.frame_hw)
        boxes = torch.tensor(to_px(view.from_picture(example.xyxy_norm), view.pixels)).float()
        with torch.no_grad():
            cells = heads.mask_roi_pool(network._pyramid(torch.tensor(view.pixels[None])), [boxes], [view.pixels.shape])
            mask = heads.mask_predictor(heads.mask_head(cells))[0, example.class_ids[0] + 1].numpy() > 0
        y, x = (np.mgrid[:28, :28] - 13.5) / 14
        assert np.mean(mask == (x**2 + y**2 <= 1)) > 0.87  # A full box would get 0.79.

    def test_learns_the_masks_that_the_data_has_and_flips_them(self, few, pictures, capsys):
        left_half = masks.encode(np.tile(np.arange(masks.SIDE) < masks.SIDE / 2, (masks.SIDE, 1)))
        masked = type(few)(few.images, few.boxes.assign(mask=left_half), few.tags)
        arm = SHIPPED_ARMS[self.arm].shrunk().model_copy(update={"flip": 1})
        lesson = next(arm.build(3).lessons(TrainingSet(training_examples(masked, few.classes), pictures, seed=0)))
        _, target = lesson.example(0, 0, np.random.default_rng(0))
        (left, top, right, bottom), (y, x) = target["boxes"][0], np.nonzero(target["masks"][0])
        spanned = [x.min(), y.min(), x.max() + 1, y.max() + 1]
        np.testing.assert_allclose(spanned, [(left + right) / 2, top, right, bottom], atol=1)
        assert "no mask" not in capsys.readouterr().err


def test_parameter_counts_are_the_published_ones():
    """torchvision publishes them for COCO's 90 classes, without the frozen batch norm."""
    with torch.device("meta"):
        rcnn, fast, faster, mask, deformable = (
            changed(name, backbone="resnet50").build(90)
            for name in ("rcnn", "fast-rcnn", "faster-rcnn", "mask-rcnn", "deformable-mask-rcnn")
        )
        paper = SHIPPED_ARMS["rcnn"].build(90)
    norms = count(*(module for module in faster.modules() if isinstance(module, nn.BatchNorm2d)))
    assert count(faster) - norms == FasterRCNN_ResNet50_FPN_Weights.COCO_V1.meta["num_params"]
    assert count(mask) - norms == MaskRCNN_ResNet50_FPN_Weights.COCO_V1.meta["num_params"]
    assert count(fast) == count(faster) - count(faster.rpn)
    imagenet_classifier = 2048 * 1000 + 1000
    assert (count(rcnn.body), count(paper.body)) == (25_557_032 - imagenet_classifier, 44_549_160 - imagenet_classifier)
    assert count(deformable) - count(mask) == 3 * (512 * 9 + 1) * 18


def test_with_torchvisions_weights_faster_rcnn_gives_torchvisions_numbers():
    torch.manual_seed(0)
    ours = changed("faster-rcnn", backbone="resnet50.tv_in1k", frame_hw=(128, 160), proposals=30).build(3).eval()
    sizes = {"min_size": 128, "max_size": 160, "rpn_pre_nms_top_n_test": 30, "rpn_post_nms_top_n_test": 30}
    theirs = torchvision_faster_rcnn(weights_backbone=None, num_classes=4, **sizes).eval()
    theirs.load_state_dict(ours.state_dict())
    pixels, seen = torch.randint(0, 256, (1, 128, 160, 3), dtype=torch.uint8), []
    theirs.rpn.register_forward_hook(lambda _module, _inputs, output: seen.append(output[0][0]))
    theirs.roi_heads.box_predictor.register_forward_hook(lambda _module, _inputs, output: seen.extend(output))
    with torch.no_grad():
        theirs(list(pixels.permute(0, 3, 1, 2) / 255))
        (boxes,), (scores,) = ours(pixels)
    proposals, logits, deltas = seen
    by_class = theirs.roi_heads.box_coder.decode(deltas, [proposals])
    torch.testing.assert_close(scores, logits.softmax(dim=1)[:, 1:], atol=1e-4, rtol=0)
    wanted = by_class[torch.arange(30), logits[:, 1:].argmax(dim=1) + 1]
    torch.testing.assert_close(boxes * torch.tensor([160, 128] * 2), wanted, atol=0.01, rtol=0)


def test_pooling_from_one_sheet_equals_torchvisions_on_every_level_and_at_the_edges():
    torch.manual_seed(0)
    levels = {str(n): torch.randn(1, 3, 512 // stride, 640 // stride) for n, stride in enumerate(STRIDES)}
    sides = torch.tensor([20.0, 111, 113, 223, 225, 447, 449, 512])[:, None].expand(-1, 2)
    corner = torch.tensor([640.0, 512]).expand_as(sides)
    boxes = torch.cat([torch.cat([0 * sides, sides], dim=1), torch.cat([corner - sides, corner], dim=1)])
    pool = MultiScaleRoIAlign(list(levels), 7, sampling_ratio=2)
    wanted = pool(levels, [boxes], [(512, 640)])
    torch.testing.assert_close(pooled(pool, list(levels.values()), boxes), wanted, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("stride", "dilation", "groups"), [(1, 1, 1), (2, 1, 1), (1, 2, 2)])
def test_a_deformable_layer_equals_the_plain_one_at_zero_offsets_and_torchvisions_at_others(stride, dilation, groups):
    torch.manual_seed(0)
    plain, maps = nn.Conv2d(4, 6, 3, stride, dilation, dilation, groups), torch.randn(2, 4, 7, 10)
    layer = DeformableConv(plain)
    torch.testing.assert_close(layer(maps), plain(maps), atol=1e-5, rtol=0)
    nn.init.normal_(layer.offsets.weight, std=0.4)
    wanted = deform_conv2d(maps, layer.offsets(maps), plain.weight, plain.bias, stride, dilation, dilation)
    torch.testing.assert_close(layer(maps), wanted, atol=1e-4, rtol=0)
    ours, theirs = (torch.autograd.grad(each.square().sum(), layer.offsets.weight) for each in (layer(maps), wanted))
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("backbone", ["resnet10t", "test_resnet"])
def test_a_pretrained_deformable_backbone_starts_as_timms(backbone, tmp_path):
    torch.manual_seed(0)
    theirs = timm.create_model(backbone, zero_init_last=False).eval()
    save_file(theirs.state_dict(), tmp_path / "weights.safetensors")
    network = changed("deformable-rcnn", backbone=backbone, frozen_stages=5).build(2)
    network.load_pretrained(str(tmp_path / "weights.safetensors"))
    images = torch.randn(2, 3, 64, 64)
    torch.testing.assert_close(network.train().body(images)[-1], theirs.forward_features(images), atol=1e-4, rtol=1e-4)
    assert {name.split(".")[-2] for name, value in network.body.named_parameters() if value.requires_grad} == {
        "offsets"
    }


@pytest.mark.parametrize("backbone", ["efficientnet_b0", "resnet18.no_such_tag", "hf-hub:someone/resnet"])
def test_a_backbone_that_is_no_resnet_of_timm_is_refused(backbone):
    with pytest.raises(TraplineError, match="not one of timm's ResNets"):
        changed("faster-rcnn", backbone=backbone).build(2)


def test_selective_search_finds_a_thing_and_is_not_repeated(tmp_path, monkeypatch):
    pixels = np.full((768, 1024, 3), 90, np.uint8)
    pixels[200:400, 600:900] = 250, 30, 30
    searcher = search.SelectiveSearch(10, Store(tmp_path, 10**6))
    regions = searcher(pixels)
    assert iou(regions.astype(float), np.array([600, 200, 900, 400])).max() > 0.9
    monkeypatch.delattr(search.dlib, "find_candidate_object_locations")
    np.testing.assert_array_equal(searcher(pixels), regions)


def test_a_blank_frame_is_its_own_only_region():
    assert search.SelectiveSearch(10)(np.zeros((64, 512, 3), np.uint8)).tolist() == [[0, 0, 512, 64]]


@pytest.mark.parametrize("name", ["rcnn", "fast-rcnn", "faster-rcnn"])
def test_the_cpu_preset_caps_proposals_at_100(name):
    torch.manual_seed(0)
    arm = changed(name, preset="cpu", backbone="test_resnet", region_size=32, proposals=500)
    with torch.no_grad():
        boxes, scores = arm.build(2).eval()(torch.randint(0, 256, (1, *arm.frame_hw, 3), dtype=torch.uint8))
    assert (boxes.shape, scores.shape) == ((1, 100, 4), (1, 100, 2))


@pytest.mark.parametrize("name", ["rcnn", "fast-rcnn", "mask-rcnn"])
def test_a_batch_of_empty_frames_teaches_background(name):
    network = SHIPPED_ARMS[name].shrunk().build(2)
    pixels = torch.randint(0, 256, (2, *network.inputs.frame_hw, 3), dtype=torch.uint8)
    nothing = {"boxes": torch.empty(0, 4), "labels": torch.empty(0).long(), "masks": pixels[:0, ..., 0]}
    losses = network.losses(pixels, [nothing | {"proposals": each} for each in network.searched(pixels)])
    sum(losses.values()).backward()
    assert all(value.grad.isfinite().all() for value in network.parameters())


def test_the_cpu_preset_shrinks_a_frame_that_params_yaml_spells_out_and_not_one_that_was_changed(tmp_path):
    settings = {"active": ["faster-rcnn", "mask-rcnn"], "arms.*.preset": "cpu", "arms.mask-rcnn.frame_hw": [96, 128]}
    arms = params_here(settings, tmp_path).arms
    assert (arms["faster-rcnn"].frame_hw, arms["mask-rcnn"].frame_hw) == ((192, 256), (96, 128))


def a_thin_animal_far_to_the_right(name):
    torch.manual_seed(0)
    network = SHIPPED_ARMS[name].shrunk().model_copy(update={"frame_hw": (64, 640), "regions": 8}).build(1)
    pixels, box = torch.randint(0, 256, (1, 64, 640, 3), dtype=torch.uint8), torch.tensor([[602.5, 10, 605, 40]])
    target = {"boxes": box, "labels": torch.tensor([1]), "masks": pixels[..., 0] // 128, "proposals": box - 9}
    return network, pixels, target


def test_under_a_gpus_bfloat16_anchors_and_boxes_keep_their_pixels():
    (network, pixels, target), seen = a_thin_animal_far_to_the_right("deformable-mask-rcnn"), []
    network.rpn.anchor_generator.register_forward_hook(lambda _module, _inputs, output: seen.append(output[0]))
    network.roi_heads.box_roi_pool.register_forward_pre_hook(lambda _module, inputs: seen.append(inputs[1][0]))
    with torch.autocast("cpu", torch.bfloat16):
        losses = network.losses(pixels, [target])
    anchors, regions = seen
    assert anchors.tolist() == network.anchors.tolist()
    assert target["boxes"][0].tolist() in regions.tolist()
    assert sum(losses.values()).isfinite()


@pytest.mark.parametrize("name", ["rcnn", "mask-rcnn"])
def test_a_gpus_determinism_is_off_while_regions_are_pooled_and_on_again_after(name):
    """While it is on, torchvision puts a far slower function in its kernel's place."""
    (network, pixels, target), modes = a_thin_animal_far_to_the_right(name), []

    class Watching(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            if func is torch.ops.torchvision.roi_align:
                modes.append(torch.get_deterministic_debug_mode())
            return func(*args, **(kwargs or {}))

    torch.set_deterministic_debug_mode("warn")
    try:
        with Watching(), torch.no_grad():
            network.losses(pixels, [target])
            network.eval()(pixels)
        assert (set(modes), torch.get_deterministic_debug_mode()) == ({0}, 1)
    finally:
        torch.set_deterministic_debug_mode("default")


def test_an_arm_with_no_export_says_so_first_and_still_passes_through_every_stage(prepared, sample, tmp_path, capsys):
    project, name = type(prepared)(tmp_path), "deformable-rcnn"
    for output in ("catalog", "validation", "splits", "located", "augmented"):
        shutil.copytree(prepared.path(output), project.path(output))
    recipe = SHIPPED_ARMS[name].shrunk().model_dump(mode="json") | {"proposals": 10, "regions": 8}
    params = small_params(active=[name], arms={name: recipe})
    run_stages(project, params, "train")
    assert "Selective search is no neural network" in capsys.readouterr().err.splitlines()[0]
    run_stages(project, params, "evaluate", "audit", "export", "register", "promote", "report")
    assert read_json(project.path("export", name) / "export.json")["status"] == "unsupported"
    assert read_json(project.path("audit", name) / "audit.json")["pictures"]
    promotion = read_json(project.path("promotion") / "promotion.json")
    assert promotion["version"]
    assert not [reason for reason in promotion["reasons"] if "export" in reason]
    trapline.predict(sample / "sample-fen", out=tmp_path / "results.json", model=project.path("model", name))
    results = read_json(tmp_path / "results.json")
    assert name in results["info"]["detector"]
    assert [image.get("failure") for image in results["images"]] == [None] * 11
