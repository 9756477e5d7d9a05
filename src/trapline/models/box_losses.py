"""Losses between a predicted box and its target, by name, for any family."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, distributed, nn

from trapline.models.box_loss_names import BoxLossName

WIOU_ALPHA, WIOU_DELTA = 1.9, 3.0
WIOU_MOMENTUM = 0.01
_TINY = 1e-9


class BoxLoss(nn.Module):
    """The loss of each pair of boxes, `… × 4` to `…`. Any unit will do, as every loss is free of scale.

    WIoU v2 and v3 keep a running mean of the IoU loss. In training under DDP it covers every process, so each must
    call this once a step, even with no boxes.
    """

    mean_iou_loss: Tensor

    def __init__(self, name: BoxLossName) -> None:
        super().__init__()
        self.name = name
        self._loss = _LOSSES[name]
        if name in _FOCUS:
            self.register_buffer("mean_iou_loss", torch.ones(()))

    def forward(self, predicted_xyxy: Tensor, target_xyxy: Tensor) -> Tensor:
        precision = torch.promote_types(predicted_xyxy.dtype, torch.float32)
        pair = _Pair(predicted_xyxy.to(precision), target_xyxy.to(precision))
        loss = self._loss(pair)
        if self.name not in _FOCUS:
            return loss
        iou_loss = 1 - pair.iou.detach()
        if self.training:
            self._update_mean(iou_loss)
        return loss * _FOCUS[self.name](iou_loss / self.mean_iou_loss.clamp(min=_TINY))

    def _update_mean(self, iou_loss: Tensor) -> None:
        totals = torch.stack([iou_loss.sum(), iou_loss.new_tensor(iou_loss.numel())])
        if distributed.is_available() and distributed.is_initialized():
            distributed.all_reduce(totals)
        total, count = totals.to(self.mean_iou_loss.dtype)
        self.mean_iou_loss.lerp_(total / count.clamp(min=1), WIOU_MOMENTUM * count.clamp(max=1))


class _Pair:
    """What the losses measure. Sizes and offsets are `… × 2`; the hull is the smallest box around both."""

    def __init__(self, predicted: Tensor, target: Tensor) -> None:
        (low, high), (target_low, target_high) = predicted.split(2, -1), target.split(2, -1)
        self.size, self.target_size = high - low, target_high - target_low
        self.offset = (low + high - target_low - target_high) / 2
        self.hull = (torch.maximum(high, target_high) - torch.minimum(low, target_low)).clamp(min=_TINY)
        shared = _area((torch.minimum(high, target_high) - torch.maximum(low, target_low)).clamp(min=0))
        self.union = (_area(self.size) + _area(self.target_size) - shared).clamp(min=_TINY)
        self.iou = shared / self.union


def _area(size: Tensor) -> Tensor:
    return size[..., 0] * size[..., 1]


def _squared_length(vector: Tensor) -> Tensor:
    return vector.square().sum(-1)


def _slope(size: Tensor) -> Tensor:
    return torch.atan2(size[..., 0], size[..., 1])


def _distance(pair: _Pair) -> Tensor:
    return _squared_length(pair.offset) / _squared_length(pair.hull)


def _aspect(pair: _Pair) -> Tensor:
    """CIoU's term. Its weight carries no gradient."""
    aspect = 4 / math.pi**2 * (_slope(pair.size) - _slope(pair.target_size)).square()
    return aspect * (aspect / (_iou(pair) + aspect).clamp(min=_TINY)).detach()


def _iou(pair: _Pair) -> Tensor:
    return 1 - pair.iou


def _giou(pair: _Pair) -> Tensor:
    """Rezatofighi et al. 2019."""
    hull = _area(pair.hull).clamp(min=_TINY)
    return _iou(pair) + (hull - pair.union) / hull


def _diou(pair: _Pair) -> Tensor:
    """Zheng et al. 2020."""
    return _iou(pair) + _distance(pair)


def _ciou(pair: _Pair) -> Tensor:
    """Zheng et al. 2020."""
    return _diou(pair) + _aspect(pair)


def _eiou(pair: _Pair) -> Tensor:
    """Zhang et al. 2022."""
    return _diou(pair) + _squared_length((pair.size - pair.target_size) / pair.hull)


def _focal_eiou(pair: _Pair) -> Tensor:
    """Zhang et al. 2022, γ = 0.5. The weight carries no gradient, which would be infinite at no overlap."""
    return pair.iou.detach().sqrt() * _eiou(pair)


def _siou(pair: _Pair) -> Tensor:
    """Gevorgyan 2022, θ = 4. Its angle cost is sin 2α, written here without the arcsine's infinite slope."""
    angle = 2 * _area(pair.offset.abs()) / _squared_length(pair.offset).clamp(min=_TINY)
    distance = 1 - torch.exp((angle[..., None] - 2) * (pair.offset / pair.hull).square())
    mismatch = (pair.size - pair.target_size).abs() / torch.maximum(pair.size, pair.target_size).clamp(min=_TINY)
    return _iou(pair) + (distance + (1 - torch.exp(-mismatch)) ** 4).sum(-1) / 2


def _alpha_iou(pair: _Pair) -> Tensor:
    """He et al. 2021, α = 3."""
    return 1 - pair.iou**3


def _alpha_ciou(pair: _Pair) -> Tensor:
    """He et al. 2021: each of CIoU's terms to the power α = 3."""
    return _alpha_iou(pair) + _distance(pair) ** 3 + _aspect(pair) ** 3


def _wiou(pair: _Pair) -> Tensor:
    """Tong et al. 2023. The hull carries no gradient, or a box would gain by growing."""
    return torch.exp(_squared_length(pair.offset) / _squared_length(pair.hull).detach()) * _iou(pair)


def _non_monotonic(outlierness: Tensor) -> Tensor:
    return outlierness / WIOU_DELTA * WIOU_ALPHA ** (WIOU_DELTA - outlierness)


_LOSSES: dict[BoxLossName, Callable[[_Pair], Tensor]] = {
    "iou": _iou,
    "giou": _giou,
    "diou": _diou,
    "ciou": _ciou,
    "eiou": _eiou,
    "focal-eiou": _focal_eiou,
    "siou": _siou,
    "alpha-iou": _alpha_iou,
    "alpha-ciou": _alpha_ciou,
    "wiou-v1": _wiou,
    "wiou-v2": _wiou,
    "wiou-v3": _wiou,
}
_FOCUS: dict[BoxLossName, Callable[[Tensor], Tensor]] = {"wiou-v2": torch.sqrt, "wiou-v3": _non_monotonic}
"""A box's weight, from its IoU loss over the running mean."""
