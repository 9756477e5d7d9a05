"""Training a head on stored features."""

import math

import numpy as np
import torch

from trapline.models.box_head import BoxHead
from trapline.models.box_losses import BoxLoss
from trapline.models.dinov2.arm import Dinov2Arm
from trapline.models.dinov2.pasting import Paster
from trapline.models.dinov2.views import FeatureFile
from trapline.models.network import Lesson
from trapline.models.sides_head import SidesHead

Batch = tuple[torch.Tensor, list[torch.Tensor]]
MIN_STEPS = 16
"""In an epoch: a few dozen images are shown several times."""
_DROPOUT = 0.1
_WARM_UP = 0.1


def warm_cosine(step: int, steps: int) -> float:
    """The share of the full learning rate."""
    done = (step + 0.5) / steps
    return min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)


class HeadLesson(Lesson):
    def __init__(
        self, name: str, head: BoxHead | SidesHead, features: FeatureFile, arm: Dinov2Arm, paster: Paster | None = None
    ) -> None:
        super().__init__()
        self.name, self.head, self.features, self.paster = name, head, features, paster
        self.epochs, self.batch_size, self.learning_rate = arm.epochs, arm.batch_size, arm.learning_rate
        self.box_loss = BoxLoss(arm.box_loss)

    def __len__(self) -> int:
        return max(len(self.features.targets), MIN_STEPS * self.batch_size)

    def example(self, index: int, epoch: int, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
        index %= len(self.features.targets)
        patches = self.features.read(index)[1:].float()
        boxes = self.paster.paste(index, patches, rng) if self.paster else self.features.targets[index].xyxy_norm
        # Dropping whole channels keeps the head from resting on the few that tell the training cameras apart.
        patches *= torch.from_numpy(rng.random(patches.shape[1]) > _DROPOUT) / (1 - _DROPOUT)
        return patches, torch.from_numpy(boxes).float()

    def collate(self, examples: list[tuple[torch.Tensor, torch.Tensor]]) -> Batch:
        patches, truths = zip(*examples, strict=True)
        return torch.stack(patches), list(truths)

    def forward(self, batch: Batch) -> dict[str, torch.Tensor]:
        return self.head.losses(*batch, self.box_loss)

    def optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.head.parameters(), self.learning_rate, weight_decay=0.05, fused=True)

    def schedule(self, optimizer: torch.optim.Optimizer, step: int, steps_per_epoch: int) -> bool:
        optimizer.param_groups[0]["lr"] = self.learning_rate * warm_cosine(step, steps_per_epoch * self.epochs)
        return True
