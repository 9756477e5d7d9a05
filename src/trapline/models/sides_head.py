"""The head that finds the four edges of the animal in a crop."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from trapline.models.box_head import cell_centres
from trapline.models.box_losses import BoxLoss


class SidesHead(nn.Module):
    """Marks the patches in the animal's box, and reads each pair of edges from the grid's profile along that axis.

    Every patch of a crop is thereby a training example, and an edge is placed by the patches that lie on it.
    """

    centres: torch.Tensor
    places: torch.Tensor

    def __init__(self, trunk: nn.Module, width: int, side: int) -> None:
        super().__init__()
        self.side = side
        self.trunk = trunk
        self.mark = nn.Conv2d(width, 1, 1)
        # Two-dimensional, though one would do, because TensorRT documents no other convolution.
        self.edges = nn.Sequential(
            nn.Conv2d(2 * width, width, (5, 1), padding=(2, 0)),
            nn.ReLU(),
            nn.Conv2d(width, width, (5, 1), padding=(4, 0), dilation=(2, 1)),
            nn.ReLU(),
            nn.Conv2d(width, 4, 1),
        )
        self.register_buffer("centres", cell_centres(side, side), persistent=False)
        self.register_buffer("places", (torch.arange(side) + 0.5) / side, persistent=False)

    def forward(self, features: Any) -> tuple[torch.Tensor, torch.Tensor]:
        """From what the trunk reads to the box (N × 4, shares of the crop) and each cell's logit of being in it."""
        grid = self.trunk(features)
        marks = self.mark(grid)
        pairs = []
        for across in (2, 3):
            profile = torch.cat([grid.mean(across), (grid * marks.softmax(across)).sum(across)], dim=1)
            votes, shifts = self.edges(profile[..., None]).flatten(2).float().split(2, dim=1)
            pairs.append((votes.softmax(dim=2) * (self.places + shifts * (2 / self.side))).sum(dim=2))
        return torch.stack(pairs, dim=2).flatten(1), marks.flatten(1).float()

    def losses(self, features: Any, truths: list[torch.Tensor], box_loss: BoxLoss) -> dict[str, torch.Tensor]:
        """A crop's truth is its one box, or none where it shows background."""
        boxes, marks = self(features)
        return self.losses_of(boxes, marks, truths, box_loss)

    def losses_of(
        self, boxes: torch.Tensor, marks: torch.Tensor, truths: list[torch.Tensor], box_loss: BoxLoss
    ) -> dict[str, torch.Tensor]:
        present = boxes.new_tensor([len(truth) for truth in truths]) > 0
        targets = torch.cat(truths)
        gaps = torch.cat([self.centres - targets[:, None, :2], targets[:, None, 2:] - self.centres], dim=-1)
        covered = torch.zeros_like(marks)
        covered[present] = (gaps * self.side + 0.5).clamp(0, 1).prod(dim=-1)
        errors = box_loss(boxes[present], targets) + (boxes[present] - targets).abs().mean(dim=1)
        return {"mark": F.binary_cross_entropy_with_logits(marks, covered), "box": 2 * errors.sum() / len(truths)}
