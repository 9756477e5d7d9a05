"""YOLOv8 with its finest heads' boxes worked out only where something may be.

The branch that places boxes is as costly as the one that scores them, yet all but a few cells are background. A cell's
box depends on the 5 × 5 cells around it, so the branch can run on those patches alone and give the same boxes.
"""

from copy import deepcopy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from trapline.models.yolov8.blocks import BINS, Anchors
from trapline.models.yolov8.layers import Layers

KEPT = 100
"""Cells of a head. A picture gets no more boxes than this in any case."""
_LESSER = 0.1
"""The weight of a cell with a surer neighbour, so that one animal's many cells don't crowd out another's best."""


class Shortlisted(nn.Module):
    """A frame graph for one picture at a time."""

    extent: Tensor

    def __init__(self, layers: Layers, anchors: Anchors, extent: Tensor, frame_hw: tuple[int, int]) -> None:
        super().__init__()
        self.model, self.anchors = deepcopy(layers).eval(), anchors
        self.register_buffer("extent", extent)
        head: Any = self.model.layer("head")
        self.model.set_submodule(str(self.model.numbers["head"]), nn.Identity())
        grids = [(frame_hw[0] // stride, frame_hw[1] // stride) for stride in layers.strides]
        self.heads = nn.ModuleList(_Head(*parts) for parts in zip(head.cv2, head.cv3, grids, strict=True))
        self.firsts = [sum(height * width for height, width in grids[:level]) for level in range(len(grids))]

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        found = (head(level) for head, level in zip(self.heads, self.model(pixels), strict=True))
        cells, sides, scores = zip(*found, strict=True)
        rows = torch.cat([each + first for each, first in zip(cells, self.firsts, strict=True)])
        boxes = self.anchors.boxes(torch.cat(sides).view(1, -1, 4, BINS), rows) * self.extent[rows]
        return boxes, torch.cat(scores)[None]


class _Head(nn.Module):
    """One stride. Gives some cells' numbers, their sides' logits and their scores."""

    cells: Tensor
    places: Tensor
    steps: Tensor
    inside: Tensor

    def __init__(self, sides: Any, classes: nn.Module, grid: tuple[int, int]) -> None:
        super().__init__()
        self.sides, self.classes, (height, width) = sides, classes, grid
        self.register_buffer("cells", torch.arange(height * width))
        # A patch costs what nine cells do, and must be gathered first.
        self.dense = height * width < 12 * KEPT
        if not self.dense:
            self.first, self.second = (_down_a_column(block) for block in sides[:2])
            around = (torch.arange(3)[:, None] * (width + 4) + torch.arange(3)).flatten()
            self.register_buffer("steps", (around[:, None] + around).view(81, 1))
            self.register_buffer("places", self.cells // width * (width + 4) + self.cells % width)
            self.register_buffer("inside", F.unfold(torch.ones(1, 1, height, width), 3, padding=1)[None])

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        scores = self.classes(features).sigmoid()
        if self.dense:
            return self.cells, _by_cell(self.sides(features)), _by_cell(scores)
        total = scores.sum(dim=1, keepdim=True)
        cells = torch.where(total < F.max_pool2d(total, 3, 1, 1), total * _LESSER, total).flatten().topk(KEPT).indices
        patches = _by_cell(F.pad(features, (2, 2, 2, 2)))[self.places[cells] + self.steps]
        # Past the map's edge, the second convolution reads zeros and not the first one's output.
        middle = self.first(patches[None].permute(0, 3, 1, 2)) * self.inside.index_select(3, cells)
        return cells, _by_cell(self.sides[2](self.second(middle))), _by_cell(scores)[cells]


def _down_a_column(block: Any) -> nn.Module:
    """A 3 × 3 block for a map whose columns hold windows of nine cells, one after another."""
    square = fuse_conv_bn_eval(block.conv, block.bn)
    column = nn.Conv2d(square.in_channels, square.out_channels, (9, 1), (9, 1))
    column.load_state_dict({"weight": square.weight.flatten(2)[..., None], "bias": square.bias})
    return nn.Sequential(column, block.act)


def _by_cell(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).reshape(-1, int(maps.shape[1]))
