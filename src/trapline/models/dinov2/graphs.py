"""The two graphs of the family: find boxes in the frame, then look at each one closely."""

import torch
from torch import nn

from trapline.models.dinov2.backbone import FrozenBackbone
from trapline.models.dinov2.head import BoxHead

_CENTRE_PULL = 0.25
"""A crop is about the animal at its centre: cells count less with distance, at this standard deviation."""
_SHARPNESS = 3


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

    def __init__(self, backbone: FrozenBackbone, head: BoxHead, species: nn.Linear) -> None:
        super().__init__()
        self.backbone, self.head, self.species = backbone, head, species

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        box, quality, description = self.describe(self.backbone(pixels, "crop"))
        logits = self.species(description)
        return box, (quality * logits.softmax(dim=1)[:, :-1].sum(dim=1)).sqrt(), logits[:, :-1].softmax(dim=1)

    def describe(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The box that the cells vote for, its quality, and the features of what it holds."""
        patches, centres = features[:, 1:], self.head.centres
        boxes, logits = self.head(patches)
        scores = logits.sigmoid()
        pull = -0.5 * ((centres - 0.5) / _CENTRE_PULL).square().sum(dim=1)
        votes = (_SHARPNESS * ((scores + 1e-6).log() + pull)).softmax(dim=1)
        box = (votes[..., None] * boxes).sum(dim=1)
        offsets = (centres - (box[:, None, :2] + box[:, None, 2:]) / 2) / (box[:, None, 2:] - box[:, None, :2])
        inside = (-8 * offsets.square().sum(dim=-1)).softmax(dim=1)
        pooled = (inside[..., None] * patches).sum(dim=1)
        return box, (votes * scores).sum(dim=1), torch.cat([features[:, 0], pooled], dim=1)
