"""How YOLOv6 is trained, where that differs from the other YOLOs."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from trapline.models.network import TrainingSet
from trapline.models.yolo.lesson import YoloLesson
from trapline.models.yolov6.arm import Yolov6Arm
from trapline.models.yolov6.layers import Layers
from trapline.models.yolov6.loss import Yolov6Loss
from trapline.models.yolov6.optimizer import RepAcidOptimizer


class Yolov6Lesson(YoloLesson):
    """With `multipliers`, by the name of a weight, it trains with the RepACID optimiser."""

    max_gradient_norm = math.inf
    """A plain block's gradient has another norm than its branches' would, so clipping would part the two."""

    def __init__(
        self, layers: Layers, arm: Yolov6Arm, classes: int, data: TrainingSet, multipliers: Mapping[str, Tensor]
    ) -> None:
        super().__init__(layers, Yolov6Loss(layers, arm, classes), arm, data)
        self.multipliers = multipliers

    def forward(self, batch: Any) -> dict[str, Tensor]:
        """YOLOv6's rates are for the mean gradient of a batch, not for its sum."""
        terms = super().forward(batch)
        return {name: term.detach() + (term - term.detach()) / self.batch_size for name, term in terms.items()}

    def optimizer(self) -> torch.optim.Optimizer:
        if not self.multipliers:
            return super().optimizer()
        multipliers = {self.layers.get_parameter(name): each for name, each in self.multipliers.items()}
        return RepAcidOptimizer(self.parameter_groups(), multipliers, self.arm.learning_rate, self.arm.momentum)
