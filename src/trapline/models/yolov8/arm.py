"""The recipe of a YOLOv8 arm, and the arms that ship. Importing it loads no torch."""

import math
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, model_validator

from trapline.models.arm import Arm
from trapline.models.box_loss_names import BoxLossName

if TYPE_CHECKING:
    from trapline.models.network import Network

Scale = Literal["n", "s", "m", "l", "x"]
STRIDE = 32
_GFLOP_AT_640 = {"n": 8.9, "s": 28.8, "m": 79.3, "l": 165.7, "x": 258.5}
_MILLION_PARAMETERS = {"n": 3.2, "s": 11.2, "m": 25.9, "l": 43.7, "x": 68.2}

CPU_PRESET: dict[str, Any] = {
    "scale": "n",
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


class Yolov8Arm(Arm):
    """The defaults are the thesis' recipe (its table 6.5), and Ultralytics' own where it is silent."""

    family: Literal["yolov8"] = "yolov8"
    epochs: int = Field(180, ge=1)
    batch_size: int = Field(16, ge=1)
    validate_every: int = Field(1, ge=0, description="Score on the val splits every N epochs and keep the best")
    preset: Literal["cpu"] | None = Field(None, description="cpu scales down whatever is still at the thesis' value")
    scale: Scale = Field("s", description="n, s, m, l or x")
    gam: bool = Field(False, description="Global attention at layer 9")
    p2: bool = Field(False, description="Fuse layer 2 into the neck, with a fourth head at stride 4")
    box_loss: BoxLossName = "ciou"
    backbone: str | None = Field(None, description="A timm model to take the place of layers 0 to 8")
    freeze_backbone: bool = Field(False, description="Leave the backbone as it was pretrained")
    image_size: int = Field(640, ge=2 * STRIDE, le=4096, multiple_of=STRIDE)
    rectangular: bool = Field(False, description="Predict on a 4:3 frame, which is a quarter less work")
    nms_iou: float = Field(0.45, gt=0, le=1)
    optimizer: Literal["sgd", "adamw"] = "sgd"
    learning_rate: float = Field(0.01, gt=0)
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

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, recipe: Any) -> Any:
        if not isinstance(recipe, dict) or recipe.get("preset") != "cpu":
            return recipe
        changed = {key for key in CPU_PRESET if key in recipe and recipe[key] != cls.model_fields[key].default}
        return recipe | {key: value for key, value in CPU_PRESET.items() if key not in changed}

    @property
    def frame_hw(self) -> tuple[int, int]:
        height = math.ceil(self.image_size * 0.75 / STRIDE) * STRIDE if self.rectangular else self.image_size
        return height, self.image_size

    def build(self, classes: int) -> "Network":
        from trapline.models.yolov8.network import Yolov8

        return Yolov8(self, classes)

    def shrunk(self) -> "Yolov8Arm":
        small = {"image_size": 96, "epochs": 2, "batch_size": 4, "nominal_batch_size": 4, "validate_every": 0}
        untrained = {"pretrained": False, "freeze_backbone": False, "preset": None}
        return self.model_copy(update=CPU_PRESET | small | untrained)

    def cost(self, train_images: int, other_images: int) -> tuple[float, float]:
        forward = _GFLOP_AT_640[self.scale] * (self.image_size / 640) ** 2 * (1 + 0.35 * self.p2 + 0.18 * self.gam)
        validations = self.epochs // self.validate_every if self.validate_every else 0
        passes = train_images * (3 * self.epochs + 1) + other_images * (2 + validations / 4)
        # A checkpoint holds the weights, their average, the best so far and up to two moments, in float32.
        return forward * passes, _MILLION_PARAMETERS[self.scale] * (1 + 0.6 * self.gam) * 1e6 * 4 * 5


ARMS: dict[str, Arm] = {
    "yolov8n": Yolov8Arm(scale="n", epochs=100, validate_every=5, rectangular=True),
    "yolov8s": Yolov8Arm(),
    "yolov8s-wiou": Yolov8Arm(box_loss="wiou-v3"),
    "yolov8s-gam": Yolov8Arm(gam=True, p2=True),
    "yolov8s-gam-wiou": Yolov8Arm(gam=True, p2=True, box_loss="wiou-v3"),
}
