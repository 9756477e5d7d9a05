"""The YOLOv8 network. Its layers have Ultralytics' names, `model.0` and on."""

from collections.abc import Iterator

import cv2
import torch
from torch import Tensor, nn

from trapline.models.manifest import Inputs
from trapline.models.network import Lesson, Network, TrainingSet
from trapline.models.yolov8.arm import Yolov8Arm
from trapline.models.yolov8.blocks import Anchors
from trapline.models.yolov8.layers import Layers
from trapline.models.yolov8.lesson import Yolov8Lesson
from trapline.models.yolov8.shortlist import Shortlisted
from trapline.models.yolov8.weights import load_backbone, load_yolo


class Yolov8(Network):
    """It is its own frame graph."""

    extent: Tensor
    precisions = ("fp32", "fp16", "int8")

    def __init__(self, arm: Yolov8Arm, classes: int) -> None:
        super().__init__()
        self.arm = arm
        self.inputs = Inputs(frame_hw=arm.frame_hw, nms_iou=arm.nms_iou)
        self.model = Layers(arm, classes)
        self.anchors = Anchors(arm.frame_hw, self.model.strides)
        height, width = arm.frame_hw
        self.register_buffer("extent", self.anchors.strides / torch.tensor([width, height] * 2), persistent=False)
        self.audit_layer = self._path("bottom_up5")
        self.to(memory_format=torch.channels_last)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        sides, logits = self.model(pixels)
        return self.anchors.boxes(sides) * self.extent, logits.sigmoid()

    def graphs(self) -> dict[str, nn.Module]:
        return {"frame": self}

    def quick_graphs(self) -> dict[str, nn.Module]:
        return {"frame": Shortlisted(self.model, self.anchors, self.extent, self.arm.frame_hw)}

    def load_pretrained(self, source: bool | str) -> None:
        if self.arm.backbone:
            load_backbone(self.model, self.arm.backbone, source)
        else:
            load_yolo(self.model, self.arm, source)

    def lessons(self, data: TrainingSet) -> Iterator[Lesson]:
        # OpenCV's threads don't survive the fork of a loader's worker, and on a CPU they only compete with torch's.
        threads = cv2.getNumThreads()
        cv2.setNumThreads(0)
        try:
            yield Yolov8Lesson(self.model, self.arm, data)
        finally:
            cv2.setNumThreads(threads)

    def audit_layer_for(self, candidate: int) -> str:
        """Each head has its own last neck layer; the network's last feeds only the coarsest."""
        head = self.model.strides.index(int(self.anchors.strides[candidate]))
        return self._path(self.model.layout[-1].sources[head])

    def named_layers(self) -> dict[str, str]:
        return {"before GAM": self._path("stage5"), "after GAM": self._path("gam")} if self.arm.gam else {}

    def _path(self, role: str) -> str:
        return f"model.{self.model.numbers[role]}"
