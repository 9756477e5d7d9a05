"""The blocks that Ultralytics lacks, and its head as the loss and the export want it."""

import torch
from torch import Tensor, nn

from trapline.models.yolo.upstream import Detect, dist2bbox, make_anchors

BINS = 16
"""A box's side is a distribution over this many distances, in strides."""


class GlobalAttention(nn.Module):
    """GAM (Liu, Shao and Hoffmann 2021): weigh each channel at each place, then each place, with no pooling."""

    def __init__(self, channels: int, reduction: int = 4) -> None:
        super().__init__()
        hidden = channels // reduction
        self.channel = nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels))
        self.spatial = nn.Sequential(
            nn.Conv2d(channels, hidden, 7, padding=3, bias=False),
            nn.BatchNorm2d(hidden),
            nn.ReLU(),
            nn.Conv2d(hidden, channels, 7, padding=3, bias=False),
            nn.BatchNorm2d(channels),
        )

    def forward(self, features: Tensor) -> Tensor:
        features = features * self.channel(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2).sigmoid()
        return features * self.spatial(features).sigmoid()


class Head(Detect):
    """Gives logits for each anchor: N × anchors × 4 × `BINS` for the sides, and N × anchors × classes."""

    legacy = True  # YOLOv8's class branch, not YOLO11's.

    def __init__(self, classes: int, channels: list[int], strides: list[int]) -> None:
        super().__init__(classes, BINS, ch=channels)
        self.stride = torch.tensor(strides, dtype=torch.float32)
        self.bias_init()

    def forward(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        return head_logits(levels, self.cv2, self.cv3, BINS)


def head_logits(levels: list[Tensor], sides: nn.ModuleList, classes: nn.ModuleList, bins: int) -> tuple[Tensor, Tensor]:
    def by_anchor(branches: nn.ModuleList) -> Tensor:
        maps = [branch(level) for branch, level in zip(branches, levels, strict=True)]
        return torch.cat([each.permute(0, 2, 3, 1).flatten(1, 2) for each in maps], dim=1)

    # Not `unflatten`, which exports an operator that TensorRT 8.5 lacks.
    return by_anchor(sides).view(levels[0].shape[0], -1, 4, bins), by_anchor(classes)


class Anchors(nn.Module):
    """The centre of every cell of every head, for one input size."""

    centres: Tensor
    """In strides."""
    strides: Tensor
    distances: Tensor

    def __init__(self, size_hw: tuple[int, int], strides: list[int], bins: int = BINS) -> None:
        super().__init__()
        grids = [torch.empty(0, 0, size_hw[0] // stride, size_hw[1] // stride) for stride in strides]
        centres, each_stride = make_anchors(grids, strides)
        self.register_buffer("centres", centres, persistent=False)
        self.register_buffer("strides", each_stride, persistent=False)
        self.register_buffer("distances", torch.arange(bins, dtype=torch.float32)[:, None], persistent=False)

    def boxes(self, sides: Tensor, anchors: Tensor | slice = slice(None)) -> Tensor:
        """Corners in strides, from the sides' logits. A side with one bin is its distance."""
        distances = sides if len(self.distances) == 1 else sides.softmax(-1) @ self.distances
        return dist2bbox(distances.squeeze(-1), self.centres[anchors], xywh=False)
