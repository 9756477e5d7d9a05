"""Training a detector that has a one-to-many head to learn by and a one-to-one head to predict with."""

import torch
from torch import Tensor, nn

from trapline.models.network import TrainingSet
from trapline.models.yolo.body import Body
from trapline.models.yolo.lesson import YoloLesson
from trapline.models.yolo.recipe import YoloArm

_FIRST_SHARE, _LAST_SHARE = 0.8, 0.1
"""Of the one-to-many head in the loss, as in Ultralytics' `E2ELoss`."""


class _Blend(nn.Module):
    def __init__(self, many: nn.Module, one: nn.Module) -> None:
        super().__init__()
        self.many, self.one, self.share = many, one, _LAST_SHARE

    def forward(self, *tensors: Tensor) -> dict[str, Tensor]:
        """The two outputs of each head, then the truth."""
        many, one = self.many(*tensors[:2], *tensors[4:]), self.one(*tensors[2:])
        return {name: self.share * many[name] + (1 - self.share) * one[name] for name in many}


class EndToEndLesson(YoloLesson):
    loss: _Blend

    def __init__(self, layers: Body, many: nn.Module, one: nn.Module, arm: YoloArm, data: TrainingSet) -> None:
        super().__init__(layers, _Blend(many, one), arm, data)

    def schedule(self, optimizer: torch.optim.Optimizer, step: int, steps_per_epoch: int) -> bool:
        done = step // steps_per_epoch / max(self.epochs - 1, 1)
        self.loss.share = _FIRST_SHARE + done * (_LAST_SHARE - _FIRST_SHARE)
        return super().schedule(optimizer, step, steps_per_epoch)
