"""YOLOv7's layers, with the numbers of `yolov7.yaml` and `yolov7-w6.yaml` in the `WongKinYiu/yolov7` repository."""

import math

from torch import nn

from trapline.models.yolo.upstream import RepConv
from trapline.models.yolo.wiring import IMAGE, Wiring
from trapline.models.yolov7.arm import Yolov7Arm
from trapline.models.yolov7.blocks import PyramidPooling, SpaceToDepth


class Yolov7Wiring(Wiring):
    """Channels are given as at the published width."""

    def __init__(self, arm: Yolov7Arm) -> None:
        super().__init__()
        self.width, self.w6 = arm.width, arm.pyramid == "p3-p6"
        stages = self._w6_backbone() if self.w6 else self._backbone()
        self.backbone = self.stages = list(self.modules)
        widths = {3: 128, 4: 256, 5: 384, 6: 512} if self.w6 else {3: 128, 4: 256, 5: 512}
        widths = ({2: 64} if arm.pyramid == "p2-p5" else {}) | widths
        fused = self._bottom_up(self._top_down(stages, widths), widths)
        self.outputs = [self._output(level, fused[level], 2 * width) for level, width in widths.items()]

    def conv(self, source: str, channels: int, kernel: int = 1, stride: int = 1) -> str:
        return super().conv(source, self._scaled(channels), kernel, stride)

    def _scaled(self, channels: int) -> int:
        return math.ceil(channels * self.width / 8) * 8

    def _backbone(self) -> dict[int, str]:
        stem = self.conv(self.conv(self.conv(self.conv(IMAGE, 32, 3), 64, 3, 2), 64, 3), 128, 3, 2)
        stages = {2: self._elan(stem, 64, 64, 256, every=2)}
        for level, (half, hidden, width) in {3: (128, 128, 512), 4: (256, 256, 1024), 5: (512, 256, 1024)}.items():
            stages[level] = self._elan(
                self.join(*self._halves(stages[level - 1], half)), hidden, hidden, width, every=2
            )
        return stages

    def _w6_backbone(self) -> dict[int, str]:
        stages = {1: self.conv(self.add(SpaceToDepth(), IMAGE, 12), 64, 3)}
        for level, width in {2: 128, 3: 256, 4: 512, 5: 768, 6: 1024}.items():
            stages[level] = self._elan(
                self.conv(stages[level - 1], width, 3, 2), width // 2, width // 2, width, every=2
            )
        return stages

    def _top_down(self, stages: dict[int, str], widths: dict[int, int]) -> dict[int, str]:
        *finer, top = widths
        pooled = self._scaled(widths[top])
        fused = {top: self.add(PyramidPooling(self.channels[stages[top]], pooled), stages[top], pooled)}
        for level in reversed(finer):
            self._count_apart(level == 2)
            width = widths[level]
            above = self.up(self.conv(fused[level + 1], width))
            fused[level] = self._elan(self.join(self.conv(stages[level], width), above), width, width // 2, width)
        return fused

    def _bottom_up(self, top_down: dict[int, str], widths: dict[int, int]) -> dict[int, str]:
        finest, *coarser = widths
        fused = {finest: top_down[finest]}
        for level in coarser:
            self._count_apart(level == 3)
            below, width = fused[level - 1], widths[level]
            halved = [self.conv(below, width, 3, 2)] if self.w6 else self._halves(below, width // 2)
            fused[level] = self._elan(self.join(*halved, top_down[level]), width, width // 2, width)
        return fused

    def _output(self, level: int, source: str, width: int) -> str:
        self._count_apart(level == 2)
        if self.w6:
            return self.conv(source, width, 3)
        return self.add(RepConv(self.channels[source], self._scaled(width)), source, self._scaled(width))

    def _count_apart(self, added_for_p2: bool) -> None:
        self.prefix = "p2_" if added_for_p2 else ""

    def _elan(self, source: str, entry: int, hidden: int, width: int, every: int = 1) -> str:
        """An efficient layer aggregation network: a short path, and a chain of four that is tapped at `every` link."""
        short, chain = self.conv(source, entry), [self.conv(source, entry)]
        for _ in range(4):
            chain.append(self.conv(chain[-1], hidden, 3))
        return self.conv(self.join(*chain[::-every], short), width)

    def _halves(self, source: str, channels: int) -> list[str]:
        """The map at half its size twice over: by a strided convolution and by pooling."""
        pooled = self.conv(self.add(nn.MaxPool2d(2), source, self.channels[source]), channels)
        return [self.conv(self.conv(source, channels), channels, 3, 2), pooled]
