"""The settings that every YOLO family has. Importing it loads no torch."""

import math
from abc import abstractmethod
from typing import Any, ClassVar, Literal

from pydantic import Field, PositiveFloat, model_validator

from trapline.models.arm import Arm, with_preset
from trapline.models.box_loss_names import BoxLossName

STRIDE = 32
IMAGENET_PRESET: dict[str, Any] = {
    "backbone": "mobilenetv3_large_100.ra_in1k",
    "freeze_backbone": True,
    "image_size": 192,
    "rectangular": True,
    "epochs": 15,
    "validate_every": 5,
    "batch_size": 8,
    "nominal_batch_size": 8,
    "optimizer": "adamw",
    "learning_rate": 0.002,
    "warmup_epochs": 1.0,
    "mosaic": 0.0,
    "zoom": 0.25,
}
"""A `cpu_preset` that needs no COCO weights: a neck and head learn on a frozen ImageNet backbone."""


class YoloArm(Arm):
    """The defaults are those of YOLOv8 in Subedi's thesis. A family changes one by `with_default`."""

    cpu_preset: ClassVar[dict[str, Any]] = {
        "image_size": 256,
        "rectangular": True,
        "epochs": 20,
        "validate_every": 5,
        "optimizer": "adamw",
        "learning_rate": 0.002,
        "nominal_batch_size": 16,
        "warmup_epochs": 1.0,
        "close_mosaic": 5,
    }

    epochs: int = Field(180, ge=1)
    batch_size: int = Field(16, ge=1)
    validate_every: int = Field(1, ge=0, description="Score on the val splits every N epochs and keep the best")
    preset: Literal["cpu"] | None = Field(None, description="cpu scales down whatever is still at its default")
    box_loss: BoxLossName = "ciou"
    backbone: str | None = Field(None, description="A timm model to take the place of the network's own backbone")
    freeze_backbone: bool = Field(False, description="Leave the backbone as it was pretrained, if it was")
    image_size: int = Field(640, ge=2 * STRIDE, le=4096, multiple_of=STRIDE)
    rectangular: bool = Field(False, description="Predict on a 4:3 frame, which is a quarter less work")
    nms_iou: float = Field(0.45, gt=0, le=1)
    optimizer: Literal["sgd", "adam", "adamw"] = "sgd"
    learning_rate: float = Field(0.01, gt=0)
    final_rate: float = Field(0.01, gt=0, le=1, description="The share of the learning rate that it falls to")
    cosine: bool = Field(False, description="The rate falls along a cosine, not a line")
    momentum: float = Field(0.937, gt=0, lt=1)
    weight_decay: float = Field(0.0005, ge=0)
    nominal_batch_size: int = Field(64, ge=1, description="Gradients add up over this many images")
    warmup_epochs: float = Field(3.0, ge=0)
    mosaic: float = Field(1.0, ge=0, le=1, description="The share of examples that join four pictures")
    close_mosaic: int = Field(10, ge=0, description="The last epochs, which have no mosaic")
    zoom: float = Field(0.5, ge=0, lt=1, description="Examples are scaled by 1 ± this")
    translate: float = Field(0.1, ge=0, le=1)
    hsv: tuple[float, float, float] = Field((0.015, 0.7, 0.4), description="Jitter of hue, saturation and value")
    flip: float = Field(0.5, ge=0, le=1)
    qat_epochs: int = Field(0, ge=0, description="Further epochs of quantisation-aware training, for INT8")

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, recipe: Any) -> Any:
        return with_preset(cls, recipe, cls.cpu_preset)

    @property
    def stride(self) -> int:
        """Of the coarsest level."""
        return STRIDE

    @property
    def frame_hw(self) -> tuple[int, int]:
        height = math.ceil(self.image_size * 0.75 / self.stride) * self.stride if self.rectangular else self.image_size
        return height, self.image_size

    @abstractmethod
    def size(self) -> tuple[float, float]:
        """Roughly the GFLOP of one picture at 640 px, and the parameters in millions."""

    def shrunk(self) -> "YoloArm":
        small = {
            "image_size": max(96, 2 * self.stride),
            "epochs": 2,
            "batch_size": 4,
            "nominal_batch_size": 4,
            "validate_every": 0,
        }
        untrained = {"pretrained": False, "freeze_backbone": False, "preset": None, "backbone": self.backbone}
        return self.model_copy(update=self.cpu_preset | small | untrained)

    def cost(self, train_images: int, other_images: int) -> tuple[float, float]:
        gflop, million_parameters = self.size()
        validations = self.epochs // self.validate_every if self.validate_every else 0
        passes = train_images * (3 * self.epochs + 1) + other_images * (2 + validations / 4)
        # A checkpoint holds the weights, their average, the best so far and up to two moments, in float32.
        return gflop * (self.image_size / 640) ** 2 * passes, million_parameters * 1e6 * 4 * 5


class AnchorArm(YoloArm):
    """The settings of an anchor-based head."""

    anchors: Literal["auto", "fitted", "published"] = Field(
        "auto", description="fitted by k-means, published, or auto: fitted if the published miss 2% of the boxes"
    )
    gains: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = Field(
        (0.05, 1.0, 0.5), description="The weights of the box, objectness and class losses"
    )


def with_default(setting: str, default: Any) -> Any:
    """A setting of this module's with another default, and the same bounds and description."""
    inherited = AnchorArm.model_fields[setting]
    field = Field(default, description=inherited.description)
    field.metadata = list(inherited.metadata)
    return field
