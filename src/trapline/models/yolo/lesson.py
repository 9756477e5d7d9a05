"""How a YOLO is trained: the optimiser, warm-up, accumulation and weight average of Ultralytics' trainer."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.utils.rnn import pad_sequence

from trapline.hardware import has_fast_bfloat16
from trapline.models.network import Lesson, TrainingSet
from trapline.models.yolo.augmentation import Augmentation
from trapline.models.yolo.body import Body
from trapline.models.yolo.recipe import YoloArm

_FIRST_MOMENTUM, _FIRST_BIAS_RATE = 0.8, 0.1


class YoloLesson(Lesson):
    """`loss` takes the outputs of `layers`, then class ids (N × boxes) and corners in pixels (N × boxes × 4), both
    padded with zeros. It returns named terms, each an image's mean.
    """

    def __init__(self, layers: Body, loss: nn.Module, arm: YoloArm, data: TrainingSet) -> None:
        super().__init__()
        self.name, self.layers, self.loss, self.arm = arm.family, layers, loss, arm
        self.epochs, self.batch_size = arm.epochs, arm.batch_size
        self.augmentation = Augmentation(data, arm)
        self.accumulation = max(round(arm.nominal_batch_size / arm.batch_size), 1)
        layers.backbone().requires_grad_(not layers.frozen)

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
            outputs = self.layers(pixels)
        with torch.autocast(pixels.device.type, enabled=False):
            terms = self.loss(*(output.float() for output in outputs), class_ids, xyxy_px)
        # The recipe's rates are for a gradient summed over every process's images. The value stays an image's mean.
        images = len(pixels) * (distributed.get_world_size() if distributed.is_initialized() else 1)
        return {name: term.detach() + (term - term.detach()) * images for name, term in terms.items()}

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Biases, weights (which alone decay) and the scales of normalisations."""
        arm = self.arm
        trained = {name: value for name, value in self.layers.named_parameters() if value.requires_grad}
        biases = [trained.pop(name) for name in list(trained) if name.endswith("bias")]
        decay = arm.weight_decay * arm.batch_size * self.accumulation / arm.nominal_batch_size
        return [
            {"params": biases, "first_rate": _FIRST_BIAS_RATE if arm.optimizer == "sgd" else 0.0},
            {"params": [value for value in trained.values() if value.ndim > 1], "weight_decay": decay},
            {"params": [value for value in trained.values() if value.ndim <= 1]},
        ]

    def optimizer(self) -> torch.optim.Optimizer:
        arm, groups = self.arm, self.parameter_groups()
        if arm.optimizer == "sgd":
            return torch.optim.SGD(groups, arm.learning_rate, arm.momentum, nesterov=True, fused=True)
        adam = torch.optim.AdamW if arm.optimizer == "adamw" else torch.optim.Adam
        return adam(groups, arm.learning_rate, (arm.momentum, 0.999), weight_decay=0, fused=True)

    def schedule(self, optimizer: torch.optim.Optimizer, step: int, steps_per_epoch: int) -> bool:
        epoch, in_epoch = divmod(step, steps_per_epoch)
        warmup = round(min(self.arm.warmup_epochs, self.epochs - 1) * steps_per_epoch)

        def warming(first: float, last: float, at: int = step) -> float:
            return first + (last - first) * at / warmup if at < warmup else last

        fallen = (1 - math.cos(math.pi * epoch / self.epochs)) / 2 if self.arm.cosine else epoch / self.epochs
        rate = self.arm.learning_rate * (1 - fallen * (1 - self.arm.final_rate))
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
