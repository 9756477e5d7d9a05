"""The recipe of a YOLOv8 arm, and the arms that ship. Importing it loads no torch."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from trapline.models.arm import Arm
from trapline.models.yolo.recipe import YoloArm

if TYPE_CHECKING:
    from trapline.models.network import Network

Scale = Literal["n", "s", "m", "l", "x"]
_GFLOP_AT_640 = {"n": 8.9, "s": 28.8, "m": 79.3, "l": 165.7, "x": 258.5}
_MILLION_PARAMETERS = {"n": 3.2, "s": 11.2, "m": 25.9, "l": 43.7, "x": 68.2}


class Yolov8Arm(YoloArm):
    """The defaults are the thesis' recipe (its table 6.5), and Ultralytics' own where it is silent."""

    cpu_preset = YoloArm.cpu_preset | {"scale": "n"}

    family: Literal["yolov8"] = "yolov8"
    scale: Scale = Field("s", description="n, s, m, l or x")
    gam: bool = Field(False, description="Global attention at layer 9")
    p2: bool = Field(False, description="Fuse layer 2 into the neck, with a fourth head at stride 4")

    def build(self, classes: int) -> "Network":
        from trapline.models.yolov8.network import Yolov8

        return Yolov8(self, classes)

    def size(self) -> tuple[float, float]:
        gflop = _GFLOP_AT_640[self.scale] * (1 + 0.35 * self.p2 + 0.18 * self.gam)
        return gflop, _MILLION_PARAMETERS[self.scale] * (1 + 0.6 * self.gam)


ARMS: dict[str, Arm] = {
    "yolov8n": Yolov8Arm(scale="n", epochs=100, validate_every=5, rectangular=True),
    "yolov8s": Yolov8Arm(),
    "yolov8s-wiou": Yolov8Arm(box_loss="wiou-v3"),
    "yolov8s-gam": Yolov8Arm(gam=True, p2=True),
    "yolov8s-gam-wiou": Yolov8Arm(gam=True, p2=True, box_loss="wiou-v3"),
}
