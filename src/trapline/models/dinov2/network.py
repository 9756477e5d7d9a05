"""A frozen DINOv2 with a box head on the frame, and a second head and a classifier on each box's crop."""

from collections.abc import Iterator

import numpy as np
from torch import nn

from trapline.models.box_head import BoxHead
from trapline.models.dinov2.arm import Dinov2Arm
from trapline.models.dinov2.backbone import FrozenBackbone
from trapline.models.dinov2.graphs import CropGraph, FrameGraph
from trapline.models.dinov2.likeness import Likeness
from trapline.models.dinov2.trunk import Trunk
from trapline.models.manifest import Crops, Inputs
from trapline.models.network import Lesson, Network, TrainingSet
from trapline.models.sides_head import SidesHead
from trapline.store import Store

_CONTEXT = 1.2


class Dinov2Network(Network):
    audit_layer = "frame_head.mix"

    def __init__(self, arm: Dinov2Arm, classes: int) -> None:
        super().__init__()
        self.arm = arm
        self.crops = Crops(size=arm.crop, context=_CONTEXT, min_confidence=0.28, most=8)
        self.inputs = Inputs(frame_hw=arm.frame_hw, nms_iou=0.4, crops=self.crops, sequence_weight=arm.sequence_weight)
        self.backbone = FrozenBackbone(arm)
        width, (frame, crop) = self.backbone.width, (self.backbone.grids[view] for view in ("frame", "crop"))
        frame_trunk = Trunk(width, arm.head_width, frame, dilations=(1, 2, 3))
        self.frame_head = BoxHead(frame_trunk, arm.head_width, frame)
        self.crop_head = SidesHead(Trunk(width, arm.head_width, crop, dilations=(1, 2)), arm.head_width, crop[0])
        self.species = nn.Linear(2 * width, classes + 1)
        self.likeness = Likeness(2 * width)
        self.held_out: dict[str, np.ndarray] = {}

    def graphs(self) -> dict[str, nn.Module]:
        return {"frame": FrameGraph(self.backbone, self.frame_head), "crop": self.crop_graph()}

    def crop_graph(self) -> CropGraph:
        return CropGraph(self.backbone, self.crop_head, self.species, self.likeness)

    def load_pretrained(self, source: bool | str) -> None:
        self.backbone.load_pretrained(source)

    def use_store(self, store: Store) -> None:
        self.backbone.store = store

    def held_out_species(self) -> dict[str, np.ndarray]:
        return self.held_out

    def lessons(self, data: TrainingSet) -> Iterator[Lesson]:
        from trapline.models.dinov2.course import course  # Prediction need not import scikit-learn.

        return course(self, data)
