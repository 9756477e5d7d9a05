"""YOLOv6 3.0's small network: the EfficientRep backbone, the Rep-BiFPAN neck and decoupled heads."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from trapline.models.fast_convolutions import use_fast_convolutions
from trapline.models.yolo.body import Body
from trapline.models.yolo.upstream import Conv, initialize_weights
from trapline.models.yolov6.arm import Yolov6Arm
from trapline.models.yolov6.blocks import REPACID, REPVGG, Kernels, PlainBlock
from trapline.models.yolov6.heads import AnchorAid, Head

_STAGE_BLOCKS = {1: 0, 2: 2, 3: 4, 4: 6, 5: 2}
"""By level, after the block that halves the map. A level's stride is 2 to its power."""
_NECK_BLOCKS = 4


class Layers(Body):
    """Gives each cell's sides and class logits; and then its anchors' boxes and logits, while an `aid` is training."""

    heads: Any

    def __init__(self, arm: Yolov6Arm, classes: int) -> None:
        super().__init__(arm)

        def width(level: int) -> int:
            return math.ceil(arm.width * (32 << level) / 8) * 8

        def deep(blocks: int) -> int:
            return math.ceil(arm.depth * blocks)

        self.levels = list(range(6 - arm.heads, 6))
        self.strides = [2**level for level in self.levels]
        taps = self.timm.channels if self.timm else {level: width(level) for level in _STAGE_BLOCKS}
        kernels = REPACID if arm.block == "repacid" else REPVGG
        self.stages = nn.ModuleList(
            nn.Sequential(
                PlainBlock(taps.get(level - 1, 3), taps[level], 2, kernels),
                *_blocks(taps[level], taps[level], deep(count), kernels),
            )
            for level, count in ({} if self.timm else _STAGE_BLOCKS).items()
        )
        self.pooling = _Pooling(taps[5], width(5))
        self.reduce, self.top_down, self.halve, self.bottom_up = (nn.ModuleList() for _ in range(4))
        given = width(5)
        for level in reversed(self.levels[:-1]):
            narrow = width(level - 1)
            self.reduce.append(_unit(given, narrow))
            self.top_down.append(_Fusion(narrow, taps[level], taps[level - 1], deep(_NECK_BLOCKS)))
            given = narrow
        for level in self.levels[1:]:
            self.halve.append(_unit(given, given, 3, 2))
            self.bottom_up.append(nn.Sequential(*_blocks(2 * given, width(level - 1), deep(_NECK_BLOCKS), REPVGG)))
            given = width(level - 1)
        self.heads = nn.ModuleList(Head(width(level - 1), classes, arm.dfl) for level in self.levels)
        self.aid: AnchorAid | None = None
        for child in self.children():
            if child is not self.timm:
                initialize_weights(child)
        use_fast_convolutions(self)

    def own_backbone(self) -> nn.Module:
        return self.stages

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        features = self.image(pixels)
        taps = self.timm(features) if self.timm else {}
        for level, stage in enumerate(self.stages, 1):
            features = taps[level] = stage(features)
        features, reduced = self.pooling(taps[5]), []
        for level, reduce, fuse in zip(reversed(self.levels[:-1]), self.reduce, self.top_down, strict=True):
            reduced.append(reduce(features))
            features = fuse(reduced[-1], taps[level], taps[level - 1])
        maps = [features]
        for halve, blocks in zip(self.halve, self.bottom_up, strict=True):
            maps.append(blocks(torch.cat([halve(maps[-1]), reduced.pop()], dim=1)))
        towers = [head.towers(each) for head, each in zip(self.heads, maps, strict=True)]
        outputs = [head(*each) for head, each in zip(self.heads, towers, strict=True)]
        if self.aid and self.training:
            outputs = [own + aided for own, aided in zip(outputs, self.aid(towers), strict=True)]
        return tuple(torch.cat(by_head, dim=1) for by_head in zip(*outputs, strict=True))


class _Pooling(nn.Module):
    """SimCSPSPPF: half of the channels go through three poolings in a row, and half go round them."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.before = nn.Sequential(_unit(inputs, half), _unit(half, half, 3), _unit(half, half))
        self.after = nn.Sequential(_unit(4 * half, half), _unit(half, half, 3))
        self.bypass, self.join = _unit(inputs, half), _unit(outputs, outputs)

    def forward(self, features: Tensor) -> Tensor:
        pooled = [self.before(features)]
        for _ in range(3):
            pooled.append(F.max_pool2d(pooled[-1], 5, 1, 2))
        return self.join(torch.cat([self.bypass(features), self.after(torch.cat(pooled, dim=1))], dim=1))


class _Fusion(nn.Module):
    """BiC joins the level above, the backbone's own level and the one below it; blocks follow."""

    def __init__(self, channels: int, same: int, finer: int, blocks: int) -> None:
        super().__init__()
        self.coarser, self.same = nn.ConvTranspose2d(channels, channels, 2, 2), _unit(same, channels)
        self.finer = nn.Sequential(_unit(finer, channels), _unit(channels, channels, 3, 2))
        self.blocks = nn.Sequential(_unit(3 * channels, channels), *_blocks(channels, channels, blocks, REPVGG))

    def forward(self, coarser: Tensor, same: Tensor, finer: Tensor) -> Tensor:
        return self.blocks(torch.cat([self.coarser(coarser), self.same(same), self.finer(finer)], dim=1))


def _unit(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Module:
    return Conv(inputs, outputs, kernel, stride, act=nn.ReLU())


def _blocks(inputs: int, outputs: int, count: int, kernels: Kernels) -> list[PlainBlock]:
    return [PlainBlock(outputs if number else inputs, outputs, 1, kernels) for number in range(count)]
