"""YOLOv5's loss, with any box loss in the place of its CIoU."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from trapline.models.box_losses import BoxLoss
from trapline.models.yolo.anchor_fitting import MAX_RATIO
from trapline.models.yolo.anchor_head import ANCHORS, Grid
from trapline.models.yolo.recipe import AnchorArm

_OBJECTNESS_BY_LEVEL = {3: (4.0, 1.0, 0.4), 4: (4.0, 1.0, 0.25, 0.06)}


class AnchorLoss(nn.Module):
    """Each term is a sum over the levels of that level's mean."""

    sides: Tensor
    """Cells along each level's side."""
    objectness_weights: Tensor

    def __init__(self, arm: AnchorArm, classes: int, strides: list[int]) -> None:
        super().__init__()
        self.size, self.grid = arm.image_size, Grid((arm.image_size, arm.image_size), strides)
        self.box_loss, self.ciou = BoxLoss(arm.box_loss), BoxLoss("ciou")
        # The recipe's gains are for 3 levels, 80 classes and 640 px.
        box, objectness, species = (gain * 3 / len(strides) for gain in arm.gains)
        self.box_gain, self.class_gain = box, species * classes / 80
        sides = self.size // torch.tensor(strides)
        by_level = torch.tensor(_OBJECTNESS_BY_LEVEL[len(strides)]) / (ANCHORS * sides**2)
        weights = objectness * (self.size / 640) ** 2 * by_level[self.grid.levels]
        self.register_buffer("sides", sides, persistent=False)
        self.register_buffer("objectness_weights", weights, persistent=False)

    def forward(self, logits: Tensor, anchors_px: Tensor, class_ids: Tensor, xyxy_px: Tensor) -> dict[str, Tensor]:
        images, boxes = xyxy_px.any(-1).nonzero(as_tuple=True)
        box, candidate = self._assign(xyxy_px[images, boxes], anchors_px)
        image, box, level = images[box], boxes[box], self.grid.levels[candidate]
        weights = 1 / level.bincount()[level]
        assigned, targets = logits[image, candidate], xyxy_px[image, box]
        predicted = self.grid.boxes(assigned[:, :4].sigmoid(), anchors_px, logits.new_ones(()), candidate)
        species = torch.zeros_like(assigned[:, 5:]).scatter_(1, class_ids[image, box, None].long(), 1)
        class_loss = F.binary_cross_entropy_with_logits(assigned[:, 5:], species, reduction="none").mean(1)
        # Objectness learns how well the box fits: the best fit, where a candidate has several targets.
        fit = torch.zeros_like(logits[..., 4])
        fit.view(-1).scatter_reduce_(
            0, image * fit.shape[1] + candidate, 1 - self.ciou(predicted.detach(), targets), "amax"
        )
        objectness = F.binary_cross_entropy_with_logits(logits[..., 4], fit, self.objectness_weights, reduction="sum")
        return {
            "box_loss": self.box_gain * (weights * self.box_loss(predicted, targets)).sum(),
            "objectness_loss": objectness / len(logits),
            "class_loss": self.class_gain * (weights * class_loss).sum(),
        }

    def _assign(self, xyxy_px: Tensor, anchors_px: Tensor) -> tuple[Tensor, Tensor]:
        """Pairs of a box and a candidate: every anchor that can reach its size, in its centre's cell and in the nearer
        neighbour along each axis.
        """
        low, high = xyxy_px.split(2, -1)
        ratios = (high - low)[:, None, None] / anchors_px
        box, level, anchor = (torch.maximum(ratios, 1 / ratios).amax(-1) < MAX_RATIO).nonzero(as_tuple=True)
        side = self.sides[level, None]
        centre = (low + high)[box] / 2 * side / self.size
        nearer = torch.where(centre % 1 < 0.5, -1, 1)
        cells = centre.long() + nearer * nearer.new_tensor([[0, 0], [1, 0], [0, 1]])[:, None]
        inside = ((cells >= 0) & (cells < side)).all(-1)
        firsts = (self.sides**2).cumsum(0) - self.sides**2
        candidate = (firsts[level] + cells[..., 1] * side[:, 0] + cells[..., 0]) * ANCHORS + anchor
        return box.expand(3, -1)[inside], candidate[inside]
