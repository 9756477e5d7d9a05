"""The box losses, against worked numbers and torchvision."""

import math
import sys
from typing import get_args

import pytest
import torch
from torch import distributed, multiprocessing
from torchvision import ops

from trapline.models.box_loss_names import BoxLossName
from trapline.models.box_losses import BoxLoss

NAMES = get_args(BoxLossName)

# A 4×2 box on a 4×4 one: they share 3 of 21, their centres are (1, 2) apart, and their hull is 5×5.
PREDICTED, TARGET = [0.0, 0, 4, 2], [1.0, 1, 5, 5]
ASPECT = 4 / math.pi**2 * (math.atan(2) - math.atan(1)) ** 2
ANGLE = 1 - 2 * math.sin(math.asin(2 / math.sqrt(5)) - math.pi / 4) ** 2
DISTANCE = sum(1 - math.exp(-(2 - ANGLE) * share**2) for share in (1 / 5, 2 / 5))
WIOU = math.exp(5 / 50) * 6 / 7
WORKED = {
    "iou": 6 / 7,
    "giou": 6 / 7 + 4 / 25,
    "diou": 6 / 7 + 5 / 50,
    "ciou": 6 / 7 + 5 / 50 + ASPECT**2 / (6 / 7 + ASPECT),
    "eiou": 6 / 7 + 5 / 50 + 4 / 25,
    "focal-eiou": math.sqrt(1 / 7) * (6 / 7 + 5 / 50 + 4 / 25),
    "siou": 6 / 7 + (DISTANCE + (1 - math.exp(-0.5)) ** 4) / 2,
    "alpha-iou": 1 - 1 / 343,
    "alpha-ciou": 1 - 1 / 343 + (5 / 50) ** 3 + (ASPECT**2 / (6 / 7 + ASPECT)) ** 3,
    "wiou-v1": WIOU,
    "wiou-v2": WIOU * math.sqrt(6 / 7),
    "wiou-v3": WIOU * (6 / 7) / (3 * 1.9 ** (6 / 7 - 3)),
}
# By the predicted box's bottom edge y: IoU = 3(y - 1) / (y + 19), the squared distance is 1 + (3 - y/2)².
IOU_SLOPE, DISTANCE_SLOPE = -60 / 441, -2 / 50
EIOU_SLOPE = IOU_SLOPE + DISTANCE_SLOPE - 4 / 25
WIOU_SLOPE = math.exp(0.1) * (IOU_SLOPE + 6 / 7 * DISTANCE_SLOPE)
WORKED_SLOPES = {
    "iou": IOU_SLOPE,
    "eiou": EIOU_SLOPE,
    "focal-eiou": math.sqrt(1 / 7) * EIOU_SLOPE,
    "alpha-iou": 3 / 49 * IOU_SLOPE,
    **{name: WORKED[name] / WIOU * WIOU_SLOPE for name in ("wiou-v1", "wiou-v2", "wiou-v3")},
}


def random_boxes(seed, count=200):
    corner, size = torch.rand(2, count, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    return torch.cat([corner, corner + size + 0.05], -1) * 100


def value_and_gradient(loss, predicted, target):
    predicted = torch.as_tensor(predicted, dtype=torch.float64).clone().requires_grad_()
    value = loss(predicted, torch.as_tensor(target, dtype=torch.float64))
    return value.detach(), torch.autograd.grad(value.sum(), predicted)[0]


@pytest.mark.parametrize("name", NAMES)
def test_a_loss_gives_its_worked_number(name):
    assert value_and_gradient(BoxLoss(name).eval(), PREDICTED, TARGET)[0].item() == pytest.approx(WORKED[name])


@pytest.mark.parametrize("name", WORKED_SLOPES)
def test_a_loss_gives_its_worked_gradient(name):
    gradient = value_and_gradient(BoxLoss(name).eval(), PREDICTED, TARGET)[1]
    assert gradient[3].item() == pytest.approx(WORKED_SLOPES[name])


def test_wiou_takes_no_gradient_through_the_hull():
    # By the left edge x, which is the hull's too: IoU = 3 / (21 - 2x), and the squared distance is (1 - x/2)² + 4.
    gradient = value_and_gradient(BoxLoss("wiou-v1"), PREDICTED, TARGET)[1]
    assert gradient[0].item() == pytest.approx(math.exp(0.1) * (-6 / 441 - 6 / 7 / 50))


@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("iou", lambda a, b: 1 - ops.box_iou(a, b).diagonal()),
        ("giou", ops.generalized_box_iou_loss),
        ("diou", ops.distance_box_iou_loss),
        ("ciou", ops.complete_box_iou_loss),
    ],
)
def test_values_and_gradients_equal_torchvisions(name, oracle):
    boxes = random_boxes(0), random_boxes(1)
    torch.testing.assert_close(value_and_gradient(BoxLoss(name), *boxes), value_and_gradient(oracle, *boxes))


@pytest.mark.parametrize("name", ["eiou", "siou", "alpha-iou"])
def test_gradients_equal_finite_differences(name):
    target = random_boxes(1, 12)
    assert torch.autograd.gradcheck(lambda boxes: BoxLoss(name)(boxes, target), random_boxes(0, 12).requires_grad_())


@pytest.mark.parametrize("name", NAMES)
def test_a_loss_is_zero_on_target_and_the_same_in_any_unit(name):
    loss, predicted, target = BoxLoss(name).eval(), random_boxes(0), random_boxes(1)
    assert loss(target, target).abs().max() < 1e-9
    torch.testing.assert_close(loss(predicted / 1000, target / 1000), loss(predicted, target))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_odd_boxes_give_finite_values_and_gradients(name, dtype):
    rows = [[1, 1, 5, 5], [3, 3, 3, 3], [2, 2, 4, 4], [1, 2, 5, 2], [600, 600, 640, 640]]
    predicted = torch.tensor(rows, dtype=dtype, requires_grad=True)
    value = BoxLoss(name)(predicted, torch.tensor([TARGET] * len(rows), dtype=dtype))
    value.sum().backward()
    assert value.isfinite().all()
    assert predicted.grad.isfinite().all()


def test_wious_running_mean_moves_only_in_training_and_is_saved():
    loss, pair = BoxLoss("wiou-v3"), (torch.tensor([PREDICTED]), torch.tensor([TARGET]))
    loss(*pair)
    loss(torch.empty(0, 4), torch.empty(0, 4))
    loss.eval()(*pair)
    restored = BoxLoss("wiou-v3").eval()
    restored.load_state_dict(loss.state_dict())
    outlierness = 6 / 7 / (0.99 + 0.01 * 6 / 7)
    assert restored(*pair).item() == pytest.approx(WIOU * outlierness / (3 * 1.9 ** (outlierness - 3)))


def _step_in_a_process(rank, folder):
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{folder}/group", rank=rank, world_size=2)
    loss = BoxLoss("wiou-v3")
    for share in (slice(0, 3), slice(0, 0)) if rank else (slice(3, None), slice(None)):
        loss(random_boxes(0)[share], random_boxes(1)[share])
    torch.save(loss.mean_iou_loss, folder / f"{rank}.pt")
    distributed.destroy_process_group()


@pytest.mark.skipif(not sys.platform.startswith("linux"), reason="forks, and names the loopback device")
def test_processes_with_unequal_shares_keep_the_running_mean_of_one_process(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    multiprocessing.start_processes(_step_in_a_process, (tmp_path,), 2, start_method="fork")
    alone = BoxLoss("wiou-v3")
    for _ in range(2):
        alone(random_boxes(0), random_boxes(1))
    for rank in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), alone.mean_iou_loss)
