"""Two small pretrained backbones: one proposes boxes, the other places each and names its species."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import nn

from trapline.errors import TraplineError
from trapline.models.edge.arm import EdgeArm
from trapline.models.edge.graphs import CropGraph, FrameGraph
from trapline.models.manifest import Crops, Inputs
from trapline.models.network import Lesson, Network, TrainingSet

_FLOAT_LAYERS = 8


class EdgeNetwork(Network):
    audit_layer = "frame.head.mix"
    precisions = ("fp32", "fp16", "int8")

    def __init__(self, arm: EdgeArm, classes: int) -> None:
        super().__init__()
        self.arm = arm
        self.crops = Crops(size=arm.crop, context=1.2, min_confidence=0.3, most=8)
        self.inputs = Inputs(frame_hw=arm.frame_hw, nms_iou=0.4, crops=self.crops, sequence_weight=arm.sequence_weight)
        self.frame, self.crop = FrameGraph(arm), CropGraph(arm, classes)
        self.to(memory_format=torch.channels_last)

    def graphs(self) -> dict[str, nn.Module]:
        return {"frame": self.frame, "crop": self.crop}

    def unrounded(self) -> list[nn.Module]:
        """A faint animal is only a few levels in the first layers, whose range is set by the brightest edges."""
        graphs = self.frame, self.crop
        layers = ([each for each in graph.backbone.modules() if isinstance(each, nn.Conv2d)] for graph in graphs)
        return [layer for convolutions in layers for layer in convolutions[:_FLOAT_LAYERS]]

    def load_pretrained(self, source: bool | str) -> None:
        names = sorted({self.arm.frame_backbone, self.arm.crop_backbone})
        if isinstance(source, str) and len(names) > 1 and Path(source).expanduser().is_file():
            raise TraplineError(
                f"{source} is one file, but this arm has two backbones. Set 'pretrained' to a folder that holds "
                f"{' and '.join(f'{name}.safetensors' for name in names)}."
            )
        self.frame.backbone.load_pretrained(source)
        self.crop.backbone.load_pretrained(source)

    def lessons(self, data: TrainingSet) -> Iterator[Lesson]:
        from trapline.models.edge.lessons import course

        return course(self, data)
