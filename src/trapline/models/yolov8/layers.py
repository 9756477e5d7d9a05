"""A layout made of modules at a scale: from pixels to the head's logits."""

from typing import Any

from torch import Tensor, nn

from trapline.models.fast_convolutions import use_fast_convolutions
from trapline.models.yolo.body import Body
from trapline.models.yolo.upstream import SPPF, C2f, Concat, Conv, initialize_weights
from trapline.models.yolov8.arm import Yolov8Arm
from trapline.models.yolov8.blocks import GlobalAttention, Head
from trapline.models.yolov8.layout import BACKBONE_LAYERS, Layer, head_levels, layout

_SCALES = {"n": (1, 16, 256), "s": (1, 32, 512), "m": (2, 48, 576), "l": (3, 64, 512), "x": (3, 80, 640)}
"""Bottlenecks in a block, channels at stride 2, and the most channels: Ultralytics' `yolov8.yaml`, multiplied out."""


class Layers(Body):
    """Its children are named by number. A timm backbone reaches layers 2, 4, 6 and 8 through 1×1 convolutions."""

    def __init__(self, arm: Yolov8Arm, classes: int) -> None:
        super().__init__(arm)
        self.classes, self.scale = classes, arm.scale
        self.strides = [2**level for level in head_levels(arm.p2)]
        self.layout = layout(arm.gam, arm.p2)
        self.numbers = {layer.role: number for number, layer in enumerate(self.layout)}
        if self.timm:
            used = {source for layer in self.layout for source in layer.sources} | {"stage5"}
            self.layout[:BACKBONE_LAYERS] = [layer for layer in self.layout[:BACKBONE_LAYERS] if layer.role in used]
        channels: dict[str, int] = {}
        last = 3
        for layer in self.layout:
            module, last = self._module(layer, [channels[source] for source in layer.sources] or [last])
            channels[layer.role] = last
            initialize_weights(module)
            self.add_module(str(self.numbers[layer.role]), module)
        use_fast_convolutions(self)

    def layer(self, role: str) -> nn.Module:
        return self.get_submodule(str(self.numbers[role]))

    def own_backbone(self) -> nn.Module:
        return nn.ModuleList(self.layer(layer.role) for layer in self.layout[:BACKBONE_LAYERS])

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        latest: Any = self.image(pixels)
        taps = self.timm(latest) if self.timm else {}
        needed = {source for layer in self.layout for source in layer.sources}
        kept: dict[str, Tensor] = {}
        for layer in self.layout:
            if layer.sources:
                latest = [kept[source] for source in layer.sources]
            elif taps and layer.kind == "stage":
                latest = taps[layer.level]
            latest = self.layer(layer.role)(latest)
            if layer.role in needed:
                kept[layer.role] = latest
        return latest

    def _module(self, layer: Layer, inputs: list[int]) -> tuple[nn.Module, int]:
        """The module and its output's channels."""
        depth, narrowest, widest = _SCALES[self.scale]
        given, width = sum(inputs), min(narrowest << (layer.level - 1), widest)
        match layer.kind:
            case "down":
                width = given if layer.role.startswith("neck") else width
                return Conv(given, width, 3, 2), width
            case "stage" if self.timm:
                return Conv(self.timm.channels[layer.level], width), width
            case "stage":
                return C2f(given, width, depth * (2 if layer.level in (3, 4) else 1), shortcut=True), width
            case "gam":
                return GlobalAttention(given), given
            case "sppf":
                pooling = SPPF(given, width)
                pooling.cv1.act = Conv.default_act  # The class's default is YOLO26's, which has none.
                return pooling, width
            case "up":
                return nn.Upsample(scale_factor=2), given
            case "join":
                return Concat(), given
            case "fuse":
                return C2f(given, width, depth), width
            case "head":
                return Head(self.classes, inputs, self.strides), 0
