"""A light, class-agnostic box head on a grid of features, and its loss."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import nn
from torchvision.ops import box_iou

from trapline.models.box_losses import BoxLoss

_CENTRE_SPREAD = 0.2
"""The standard deviation of a box's positive cells, in box sides."""
_PRIOR_LOGIT = -4.0
_TYPICAL_BOX = 1 / 6
"""Of the frame's height."""


def cell_centres(rows: int, columns: int) -> torch.Tensor:
    """x and y of every cell, row by row, as shares of the grid."""
    y, x = torch.meshgrid((torch.arange(rows) + 0.5) / rows, (torch.arange(columns) + 0.5) / columns, indexing="ij")
    return torch.stack([x.flatten(), y.flatten()], dim=1)


class BoxHead(nn.Module):
    """Every cell predicts a box, and how good that box is. `trunk` gives N × width × rows × columns."""

    centres: torch.Tensor
    cell: torch.Tensor

    def __init__(self, trunk: nn.Module, width: int, grid_hw: tuple[int, int]) -> None:
        super().__init__()
        self.typical_cells = max(2, grid_hw[0] * _TYPICAL_BOX)
        self.trunk = trunk
        self.mix = nn.Sequential(nn.Conv2d(width, width, 1), nn.ReLU())
        self.predict = nn.Conv2d(width, 5, 1)
        nn.init.normal_(self.predict.weight, std=0.01)
        self.predict.bias = nn.Parameter(torch.tensor([_PRIOR_LOGIT, 0, 0, 0, 0]))
        self.register_buffer("centres", cell_centres(*grid_hw), persistent=False)
        self.register_buffer("cell", 1 / torch.tensor(grid_hw[::-1]), persistent=False)

    def forward(self, features: Any) -> tuple[torch.Tensor, torch.Tensor]:
        """From what the trunk reads to boxes (N × cells × 4, shares of the grid) and their logits (N × cells)."""
        outputs = self.predict(self.mix(self.trunk(features))).flatten(2).transpose(1, 2).float()
        centre = self.centres + outputs[..., 1:3] * self.cell * (self.typical_cells / 2)
        half = outputs[..., 3:].clamp(max=4).exp() * self.cell * (self.typical_cells / 2)
        return torch.cat([centre - half, centre + half], dim=-1), outputs[..., 0]

    def losses(self, features: Any, truths: list[torch.Tensor], box_loss: BoxLoss) -> dict[str, torch.Tensor]:
        boxes, logits = self(features)
        assigned = [self._assign(truth, predicted.detach()) for truth, predicted in zip(truths, boxes, strict=True)]
        targets, weights, quality = (torch.stack(part) for part in zip(*assigned, strict=True))
        positive = weights > 0
        # Quality focal loss (Li et al. 2020, Generalized Focal Loss).
        errors = F.binary_cross_entropy_with_logits(logits, quality, reduction="none")
        return {
            "score": (errors * (logits.sigmoid() - quality) ** 2).sum() / len(truths) * (4 / self.typical_cells**2),
            "box": 2 * (box_loss(boxes[positive], targets[positive]) * weights[positive]).sum() / len(truths),
        }

    def _assign(self, truth: torch.Tensor, predicted: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """For each cell: the box that it should give, its share of that box's loss, and the score it should give."""
        if not len(truth):
            return predicted, torch.zeros_like(predicted[:, 0]), torch.zeros_like(predicted[:, 0])
        spread = torch.maximum((truth[:, 2:] - truth[:, :2]) * _CENTRE_SPREAD, self.cell / 2)
        offsets = (self.centres[:, None] - (truth[:, :2] + truth[:, 2:]) / 2) / spread
        bells = (-0.5 * offsets.square().sum(dim=-1)).softmax(dim=0)
        nearness, owner = (bells / bells.amax(dim=0)).max(dim=1)
        overlap = box_iou(predicted, truth).gather(1, owner[:, None])[:, 0]
        weights = bells.gather(1, owner[:, None])[:, 0] * (nearness > 0.05)
        return truth[owner], weights, nearness * (0.5 + 0.5 * overlap)


class Neighbours(nn.Module):
    """Lets each cell of a grid see those around it."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(),
        )

    def forward(self, grid: torch.Tensor) -> torch.Tensor:
        return grid + self.layers(grid)
