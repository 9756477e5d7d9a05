"""YOLOv6's heads: the anchor-free one that predicts, and the anchor-based one that only helps it to train."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from trapline.models.yolo.upstream import Conv, dist2bbox, make_anchors

BINS = 17
"""With DFL, a box's side is a distribution over this many distances, in strides."""
_CLASS_BIAS = -math.log(99)
"""Every class starts at a chance of 1%."""


class Head(nn.Module):
    def __init__(self, channels: int, classes: int, dfl: bool) -> None:
        super().__init__()
        self.stem = Conv(channels, channels)
        self.box_tower, self.class_tower = Conv(channels, channels, 3), Conv(channels, channels, 3)
        # Either way a side starts one stride from its cell. Even bins would say eight, which overlaps no small animal.
        self.sides = _prediction(channels, (-math.log(2) * torch.arange(BINS)).repeat(4) if dfl else torch.ones(4))
        self.classes = _prediction(channels, torch.full([classes], _CLASS_BIAS))

    def towers(self, features: Tensor) -> tuple[Tensor, Tensor]:
        features = self.stem(features)
        return self.box_tower(features), self.class_tower(features)

    def forward(self, for_boxes: Tensor, for_classes: Tensor) -> tuple[Tensor, ...]:
        return _by_cell(self.sides(for_boxes)), _by_cell(self.classes(for_classes))


class AnchorAid(nn.Module):
    """Anchor-aided training: each head's towers also predict a box and classes for each of its anchors."""

    sizes: Tensor
    """Heads × anchors × 2, in strides."""

    def __init__(self, heads: Iterable[nn.Module], strides: list[int], anchors_px: np.ndarray) -> None:
        super().__init__()
        sizes = anchors_px.reshape(len(strides), -1, 2) / np.array(strides)[:, None, None]
        self.register_buffer("sizes", torch.tensor(sizes, dtype=torch.float32))
        self.count = sizes.shape[1]
        shapes = [head.get_parameter("classes.weight").shape[:2] for head in heads]
        self.boxes = nn.ModuleList(_prediction(channels, torch.zeros(4 * self.count)) for _, channels in shapes)
        self.classes = nn.ModuleList(
            _prediction(channels, torch.full([classes * self.count], _CLASS_BIAS)) for classes, channels in shapes
        )

    def forward(self, towers: list[tuple[Tensor, Tensor]]) -> list[tuple[Tensor, ...]]:
        """For each head, a row for each anchor of each cell: the distances to the box's sides, and class logits."""
        outputs: list[tuple[Tensor, ...]] = []
        for (for_boxes, for_classes), boxes, classes, sizes in zip(
            towers, self.boxes, self.classes, self.sizes, strict=True
        ):
            shift, growth = _by_cell(boxes(for_boxes)).unflatten(2, (self.count, 4)).chunk(2, dim=3)
            half = (2 * growth.sigmoid()).square() * sizes / 2
            logits = _by_cell(classes(for_classes)).unflatten(2, (self.count, -1))
            outputs.append((torch.cat([half - shift, half + shift], dim=3).flatten(1, 2), logits.flatten(1, 2)))
        return outputs


class Cells(nn.Module):
    """The cells of every head for one input size, each `repeats` times in a row."""

    centres: Tensor
    """In strides."""
    strides: Tensor
    bins: Tensor

    def __init__(self, size_hw: tuple[int, int], strides: list[int], repeats: int = 1) -> None:
        super().__init__()
        maps = [torch.empty(0, 0, *(side // stride for side in size_hw)) for stride in strides]
        for name, values in zip(("centres", "strides"), make_anchors(maps, strides), strict=True):
            self.register_buffer(name, values.repeat_interleave(repeats, dim=0), persistent=False)
        self.register_buffer("bins", torch.arange(float(BINS))[:, None], persistent=False)

    def boxes_px(self, sides: Tensor) -> Tensor:
        """Corners, from four distances or from the logits of their bins."""
        if sides.shape[-1] > 4:
            sides = (sides.view(sides.shape[0], -1, 4, BINS).softmax(-1) @ self.bins).squeeze(-1)
        return dist2bbox(sides, self.centres, xywh=False) * self.strides


def _prediction(channels: int, bias: Tensor) -> nn.Conv2d:
    """It starts by giving its bias."""
    convolution = nn.Conv2d(channels, len(bias), 1)
    nn.init.zeros_(convolution.weight)
    convolution.bias = nn.Parameter(bias)
    return convolution


def _by_cell(features: Tensor) -> Tensor:
    return features.permute(0, 2, 3, 1).flatten(1, 2)
