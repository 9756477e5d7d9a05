"""The two graphs of the family: find boxes in the frame, then look at each one closely."""

import torch
from torch import nn

from trapline.models.box_head import BoxHead
from trapline.models.dinov2.backbone import FrozenBackbone
from trapline.models.dinov2.likeness import Likeness
from trapline.models.sides_head import SidesHead

_MIN_SIDE = 0.05
_POOLING_SPREAD = 0.25
"""In box sides: patches count less toward the corners, which are mostly background."""
_SURROUNDINGS = 0.7
"""The share of the other patches' mean that is taken off the animal's: both carry the camera's light and ground."""


class FrameGraph(nn.Module):
    def __init__(self, backbone: FrozenBackbone, head: BoxHead) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.from_features(self.backbone(pixels, "frame"))

    def from_features(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        boxes, logits = self.head(features[:, 1:])
        return boxes, logits.sigmoid()[..., None]


class CropGraph(nn.Module):
    """`species` has a logit for each class, and a last one for background."""

    def __init__(self, backbone: FrozenBackbone, head: SidesHead, species: nn.Linear, likeness: Likeness) -> None:
        super().__init__()
        self.backbone, self.head, self.species, self.likeness = backbone, head, species, likeness

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        box, quality, description = self.describe(self.backbone(pixels, "crop"))
        logits = self.species(description)
        present = (quality * logits.softmax(dim=1)[:, :-1].sum(dim=1)).sqrt()
        return box, present, logits[:, :-1].softmax(dim=1), self.likeness(description)

    def describe(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The box, how much of it looks like an animal, and the features of what it holds."""
        patches = features[:, 1:]
        box, marks = self.head(patches)
        centre, size = (box[:, :2] + box[:, 2:]) / 2, (box[:, 2:] - box[:, :2]).clamp(min=_MIN_SIDE)
        box = torch.cat([centre - size / 2, centre + size / 2], dim=1)
        offsets = (self.head.centres - centre[:, None]) / size[:, None]
        inside = (-0.5 * (offsets / _POOLING_SPREAD).square().sum(dim=-1)).softmax(dim=1)
        outside = (-marks).sigmoid() + 1e-4
        weights = inside - _SURROUNDINGS * outside / outside.sum(dim=1, keepdim=True)
        pooled = (weights[..., None] * patches).sum(dim=1)
        return box, (inside * marks.sigmoid()).sum(dim=1), torch.cat([features[:, 0], pooled], dim=1)
