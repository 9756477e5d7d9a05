"""The recipe of a YOLOv7 arm, and the arm that ships. Importing it loads no torch."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field, PositiveFloat

from trapline.models.arm import Arm
from trapline.models.yolo.recipe import IMAGENET_PRESET, STRIDE, AnchorArm, with_default

if TYPE_CHECKING:
    from trapline.models.network import Network

_SIZES = {"p3-p6": (90.0, 70.4), "p2-p5": (120.0, 37.7), "p3-p5": (105.0, 36.9)}


class Yolov7Arm(AnchorArm):
    """The defaults are those of "YOLOv7 for Mosquito Breeding Grounds Detection and Tracking", and YOLO-Pose's where it
    is silent, as it directs.
    """

    cpu_preset = IMAGENET_PRESET | {"width": 0.25}

    family: Literal["yolov7"] = "yolov7"
    epochs: int = with_default("epochs", 50)
    freeze_backbone: bool = with_default("freeze_backbone", True)
    image_size: int = with_default("image_size", 960)
    nms_iou: float = with_default("nms_iou", 0.5)
    optimizer: Literal["sgd", "adam", "adamw"] = "adam"
    learning_rate: float = with_default("learning_rate", 0.0001)
    final_rate: float = with_default("final_rate", 0.1)
    cosine: bool = with_default("cosine", True)
    weight_decay: float = with_default("weight_decay", 0.00005)
    close_mosaic: int = with_default("close_mosaic", 0)
    anchors: Literal["auto", "fitted", "published"] = with_default("anchors", "fitted")
    gains: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = with_default("gains", (0.05, 0.7, 0.3))
    pyramid: Literal["p3-p6", "p2-p5", "p3-p5"] = Field(
        "p3-p6", description="p3-p6 is YOLOv7-W6, p3-p5 is YOLOv7, and p2-p5 adds a level at stride 4 to that"
    )
    width: float = Field(1.0, gt=0, le=2, description="Multiplies every layer's channels")

    @property
    def stride(self) -> int:
        return 2 * STRIDE if self.pyramid == "p3-p6" else STRIDE

    def build(self, classes: int) -> "Network":
        from trapline.models.yolov7.network import Yolov7

        return Yolov7(self, classes)

    def size(self) -> tuple[float, float]:
        gflop, million_parameters = _SIZES[self.pyramid]
        return gflop * self.width**2, million_parameters * self.width**2


ARMS: dict[str, Arm] = {"yolov7": Yolov7Arm()}
