"""What the networks of the YOLO families share."""

from abc import abstractmethod
from collections.abc import Iterator

import cv2
import torch
from torch import nn

from trapline.models.manifest import Inputs
from trapline.models.network import Lesson, Network, TrainingSet
from trapline.models.rounding import rounding_lessons
from trapline.models.yolo.body import Body
from trapline.models.yolo.recipe import YoloArm


class YoloNetwork(Network):
    """It is its own frame graph: a family's `forward` decodes what `model` gives."""

    precisions: tuple[str, ...] = ("fp32", "fp16", "int8")

    def __init__(self, arm: YoloArm, model: Body) -> None:
        super().__init__()
        self.arm = arm
        self.inputs = Inputs(frame_hw=arm.frame_hw, nms_iou=arm.nms_iou)
        self.model = model.to(memory_format=torch.channels_last)

    @abstractmethod
    def load_detector(self, source: bool | str) -> None:
        """Fill a network that has its own backbone, from the published weights (True) or a file."""

    @abstractmethod
    def lesson(self, data: TrainingSet) -> Lesson: ...

    def float_lessons(self, data: TrainingSet) -> Iterator[Lesson]:
        """Those before quantisation-aware training, which repeats `lesson` as it is by then."""
        yield self.lesson(data)

    def graphs(self) -> dict[str, nn.Module]:
        return {"frame": self}

    def load_pretrained(self, source: bool | str) -> None:
        if self.model.timm:
            self.model.timm.load_pretrained(source)
        else:
            self.load_detector(source)

    def lessons(self, data: TrainingSet) -> Iterator[Lesson]:
        # OpenCV's threads don't survive the fork of a loader's worker, and on a CPU they only compete with torch's.
        threads = cv2.getNumThreads()
        cv2.setNumThreads(0)
        try:
            yield from self.float_lessons(data)
            if self.arm.qat_epochs:
                yield from rounding_lessons(self, self.lesson(data), self.arm.qat_epochs)
        finally:
            cv2.setNumThreads(threads)
