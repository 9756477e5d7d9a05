"""How YOLOv8 is trained: the optimiser, warm-up, accumulation and weight average of Ultralytics' trainer."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed
from torch.nn.utils.rnn import pad_sequence

from trapline.hardware import has_fast_bfloat16
from trapline.models.network import Lesson, TrainingSet
from trapline.models.yolov8.arm import Yolov8Arm
from trapline.models.yolov8.augmentation import Augmentation
from trapline.models.yolov8.layers import Layers
from trapline.models.yolov8.loss import DetectionLoss

_FINAL_RATE_SHARE = 0.01
_FIRST_MOMENTUM, _FIRST_BIAS_RATE = 0.8, 0.1


class Yolov8Lesson(Lesson):
    name = "yolov8"

    def __init__(self, layers: Layers, arm: Yolov8Arm, data: TrainingSet) -> None:
        super().__init__()
        self.layers, self.arm = layers, arm
        self.epochs, self.batch_size = arm.epochs, arm.batch_size
        self.augmentation = Augmentation(data, arm)
        self.loss = DetectionLoss(layers.classes, arm.image_size, layers.strides, arm.box_loss)
        self.accumulation = max(round(arm.nominal_batch_size / arm.batch_size), 1)
        layers.backbone().requires_grad_(not arm.freeze_backbone)

    def __len__(self) -> int:
        return len(self.augmentation)

    def example(self, index: int, epoch: int, rng: np.random.Generator) -> Any:
        return self.augmentation(index, epoch < self.epochs - self.arm.close_mosaic, rng)

    def collate(self, examples: list[Any]) -> Any:
        pixels, *truth = zip(*examples, strict=True)
        padded = [pad_sequence([torch.tensor(each) for each in column], batch_first=True) for column in truth]
        return torch.from_numpy(np.stack(pixels)), *padded

    def forward(self, batch: Any) -> dict[str, Tensor]:
        pixels, class_ids, xyxy_px = batch
        with torch.autocast(pixels.device.type, torch.bfloat16, enabled=has_fast_bfloat16(pixels.device)):
            sides, logits = self.layers(pixels)
        with torch.autocast(pixels.device.type, enabled=False):
            terms = self.loss(sides.float(), logits.float(), class_ids, xyxy_px)
        # The recipe's rates are for a gradient summed over every process's images. The value stays an image's mean.
        images = len(pixels) * (distributed.get_world_size() if distributed.is_initialized() else 1)
        return {name: term.detach() + (term - term.detach()) * images for name, term in terms.items()}

    def optimizer(self) -> torch.optim.Optimizer:
        arm = self.arm
        trained = {name: value for name, value in self.layers.named_parameters() if value.requires_grad}
        biases = [trained.pop(name) for name in list(trained) if name.endswith("bias")]
        decay = arm.weight_decay * arm.batch_size * self.accumulation / arm.nominal_batch_size
        groups: list[dict[str, Any]] = [
            {"params": biases, "first_rate": _FIRST_BIAS_RATE if arm.optimizer == "sgd" else 0.0},
            {"params": [value for value in trained.values() if value.ndim > 1], "weight_decay": decay},
            {"params": [value for value in trained.values() if value.ndim <= 1]},
        ]
        if arm.optimizer == "sgd":
            return torch.optim.SGD(groups, arm.learning_rate, arm.momentum, nesterov=True, fused=True)
        return torch.optim.AdamW(groups, arm.learning_rate, (arm.momentum, 0.999), weight_decay=0, fused=True)

    def schedule(self, optimizer: torch.optim.Optimizer, step: int, steps_per_epoch: int) -> bool:
        epoch, in_epoch = divmod(step, steps_per_epoch)
        warmup = round(min(self.arm.warmup_epochs, self.epochs - 1) * steps_per_epoch)

        def warming(first: float, last: float, at: int = step) -> float:
            return first + (last - first) * at / warmup if at < warmup else last

        rate = self.arm.learning_rate * (1 - epoch / self.epochs * (1 - _FINAL_RATE_SHARE))
        for group in optimizer.param_groups:
            group["lr"] = warming(group.get("first_rate", 0.0), rate)
            if "momentum" in group:
                group["momentum"] = warming(_FIRST_MOMENTUM, self.arm.momentum)
        waiting = 0
        for earlier in range(step - in_epoch, step + 1):
            waiting = 0 if waiting + 1 >= round(warming(1, self.accumulation, earlier)) else waiting + 1
        return waiting == 0

    def average_decay(self, updates: int) -> float:
        return 0.9999 * (1 - math.exp(-updates / 2000))
