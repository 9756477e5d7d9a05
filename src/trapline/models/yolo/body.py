"""The trained part of a YOLO: from pixels to its head's logits."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from trapline.models.yolo.backbone import TimmBackbone
from trapline.models.yolo.recipe import YoloArm


class Body(nn.Module, ABC):
    """Its `forward` takes uint8 pixels, N × H × W × 3, and returns a tuple of tensors for the loss."""

    def __init__(self, arm: YoloArm) -> None:
        super().__init__()
        self.frozen = arm.freeze_backbone and bool(arm.pretrained)
        self.timm = TimmBackbone(arm.backbone) if arm.backbone else None

    @abstractmethod
    def own_backbone(self) -> nn.Module:
        """The layers whose place a timm model would take."""

    def backbone(self) -> nn.Module:
        return self.timm or self.own_backbone()

    def train(self, mode: bool = True) -> "Body":
        super().train(mode)
        if self.frozen:
            self.backbone().eval()
        return self

    @staticmethod
    def image(pixels: Tensor) -> Tensor:
        return pixels.permute(0, 3, 1, 2).float() / 255
