"""The recipe of a YOLOv5 arm, and the arm that ships. Importing it loads no torch."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from trapline.models.arm import Arm
from trapline.models.yolo.recipe import IMAGENET_PRESET, AnchorArm, with_default

if TYPE_CHECKING:
    from trapline.models.network import Network

_SIZES = {"n": (4.5, 1.9), "s": (16.5, 7.2), "m": (49.0, 21.2), "l": (109.1, 46.5), "x": (205.7, 86.7)}


class Yolov5Arm(AnchorArm):
    """The defaults are those of the `ultralytics/yolov5` repository's `train.py`."""

    cpu_preset = IMAGENET_PRESET | {"scale": "n", "anchors": "fitted"}

    family: Literal["yolov5"] = "yolov5"
    epochs: int = with_default("epochs", 100)
    close_mosaic: int = with_default("close_mosaic", 0)
    scale: Literal["n", "s", "m", "l", "x"] = Field("s", description="n, s, m, l or x")

    def build(self, classes: int) -> "Network":
        from trapline.models.yolov5.network import Yolov5

        return Yolov5(self, classes)

    def size(self) -> tuple[float, float]:
        return _SIZES[self.scale]


ARMS: dict[str, Arm] = {"yolov5": Yolov5Arm()}
