"""The anchor-based head of YOLOv5 and YOLOv7, and its decoding."""

import math

import torch
from torch import Tensor, nn

from trapline.models.yolo.recipe import YoloArm
from trapline.models.yolo.wiring import Wired, Wiring

ANCHORS = 3
"""In each cell of each level."""
AnchorsPx = list[list[tuple[int, int]]]


class AnchorHead(nn.Module):
    """Gives N × candidates × (box, objectness, classes) logits, ordered by level, row, column and anchor."""

    anchors_px: Tensor
    """Levels × `ANCHORS` × width and height."""
    best_possible_recall: Tensor
    """Of the anchors, on the training boxes."""

    def __init__(self, classes: int, channels: list[int], strides: list[int], anchors_px: AnchorsPx) -> None:
        super().__init__()
        self.classes = classes
        self.m = nn.ModuleList(self._predictor(*level) for level in zip(channels, strides, strict=True))
        self.register_buffer("anchors_px", torch.tensor(anchors_px, dtype=torch.float32))
        self.register_buffer("best_possible_recall", torch.zeros(()))

    def forward(self, levels: list[Tensor]) -> Tensor:
        maps = [predictor(level).permute(0, 2, 3, 1) for predictor, level in zip(self.m, levels, strict=True)]
        return torch.cat([each.reshape(each.shape[0], -1, 5 + self.classes) for each in maps], dim=1)

    def _predictor(self, channels: int, stride: int) -> nn.Module:
        """It starts at YOLOv5's priors: 8 objects in a picture of 640 px, and classes that are equally likely."""
        predictor = nn.Conv2d(channels, ANCHORS * (5 + self.classes), 1)
        bias = predictor.get_parameter("bias").detach().view(ANCHORS, -1)
        bias[:, 4] += math.log(8 / (640 / stride) ** 2)
        bias[:, 5:] += math.log(0.6 / (self.classes - 0.99999))
        return predictor


class AnchorBody(Wired):
    head: AnchorHead

    def __init__(self, arm: YoloArm, wiring: Wiring, outputs: list[str], classes: int, anchors_px: AnchorsPx) -> None:
        super().__init__(arm, wiring, outputs)
        self.finish(AnchorHead(classes, self.channels, self.strides, anchors_px))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the anchors that they refer to."""
        return self.head(self.levels(pixels)), self.head.anchors_px


class Grid(nn.Module):
    """The level, cell and anchor of every candidate, for one input size."""

    levels: Tensor
    cells: Tensor
    """Column and row."""
    anchors: Tensor
    strides: Tensor

    def __init__(self, size_hw: tuple[int, int], strides: list[int]) -> None:
        super().__init__()
        counts = [(size_hw[0] // stride, size_hw[1] // stride, ANCHORS) for stride in strides]
        places = [torch.cartesian_prod(*map(torch.arange, each)) for each in counts]
        levels = torch.arange(len(strides)).repeat_interleave(torch.tensor([len(each) for each in places]))
        rows, columns, anchors = torch.cat(places).unbind(1)
        self.register_buffer("levels", levels, persistent=False)
        self.register_buffer("cells", torch.stack([columns, rows], 1).float(), persistent=False)
        self.register_buffer("anchors", levels * ANCHORS + anchors, persistent=False)
        self.register_buffer("strides", torch.tensor(strides).float()[levels, None], persistent=False)

    def boxes(self, shares: Tensor, anchors_px: Tensor, unit: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
        """Corners in `unit`s of pixels, from the sigmoids of the first four logits.

        A centre can lie half a cell outside its own, and a side can be up to four times its anchor's.
        """
        strides = self.strides[rows] / unit
        centres = shares[..., :2] * (2 * strides) + (self.cells[rows] - 0.5) * strides
        halves = shares[..., 2:4].square() * (2 * anchors_px.view(-1, 2)[self.anchors[rows]] / unit)
        return torch.cat([centres - halves, centres + halves], dim=-1)
