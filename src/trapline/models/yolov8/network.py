"""The YOLOv8 network. Its layers have Ultralytics' names, `model.0` and on."""

import torch
from torch import Tensor, nn

from trapline.models.network import Lesson, TrainingSet
from trapline.models.yolo.lesson import YoloLesson
from trapline.models.yolo.network import YoloNetwork
from trapline.models.yolov8.arm import Yolov8Arm
from trapline.models.yolov8.blocks import Anchors
from trapline.models.yolov8.layers import Layers
from trapline.models.yolov8.loss import DetectionLoss
from trapline.models.yolov8.shortlist import Shortlisted
from trapline.models.yolov8.weights import load_yolo


class Yolov8(YoloNetwork):
    arm: Yolov8Arm
    model: Layers
    extent: Tensor

    def __init__(self, arm: Yolov8Arm, classes: int) -> None:
        super().__init__(arm, Layers(arm, classes))
        self.anchors = Anchors(arm.frame_hw, self.model.strides)
        height, width = arm.frame_hw
        self.register_buffer("extent", self.anchors.strides / torch.tensor([width, height] * 2), persistent=False)
        self.audit_layer = self._path("bottom_up5")

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        sides, logits = self.model(pixels)
        return self.anchors.boxes(sides) * self.extent, logits.sigmoid()

    def quick_graphs(self) -> dict[str, nn.Module]:
        return {"frame": Shortlisted(self.model, self.anchors, self.extent, self.arm.frame_hw)}

    def load_detector(self, source: bool | str) -> None:
        load_yolo(self.model, self.arm, source)

    def lesson(self, data: TrainingSet) -> Lesson:
        loss = DetectionLoss(self.model.classes, self.arm.image_size, self.model.strides, self.arm.box_loss)
        return YoloLesson(self.model, loss, self.arm, data)

    def audit_layer_for(self, candidate: int) -> str:
        """Each head has its own last neck layer; the network's last feeds only the coarsest."""
        head = self.model.strides.index(int(self.anchors.strides[candidate]))
        return self._path(self.model.layout[-1].sources[head])

    def named_layers(self) -> dict[str, str]:
        return {"before GAM": self._path("stage5"), "after GAM": self._path("gam")} if self.arm.gam else {}

    def _path(self, role: str) -> str:
        return f"model.{self.model.numbers[role]}"
