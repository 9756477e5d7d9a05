"""The YOLOv7 network."""

from torch import Tensor

from trapline.errors import TraplineError
from trapline.models.yolo.anchor_head import AnchorBody
from trapline.models.yolo.anchor_network import AnchorNetwork
from trapline.models.yolo.checkpoints import NO_WEIGHTS, checkpoint_file
from trapline.models.yolov7.arm import Yolov7Arm
from trapline.models.yolov7.layers import Yolov7Wiring

RELEASE = "https://github.com/WongKinYiu/yolov7/releases/download/v0.1"
_P3_TO_P5 = [[(12, 16), (19, 36), (40, 28)], [(36, 75), (76, 55), (72, 146)], [(142, 110), (192, 243), (459, 401)]]
_ANCHORS_PX = {
    "p3-p5": _P3_TO_P5,
    "p2-p5": [[(width // 2, height // 2) for width, height in _P3_TO_P5[0]], *_P3_TO_P5],
    "p3-p6": [
        [(19, 27), (44, 40), (38, 94)],
        [(96, 68), (86, 152), (180, 137)],
        [(140, 301), (303, 264), (238, 542)],
        [(436, 615), (739, 380), (925, 792)],
    ],
}
_REPCONV_NAMES = {
    "rbr_dense.0": "conv1.conv",
    "rbr_dense.1": "conv1.bn",
    "rbr_1x1.0": "conv2.conv",
    "rbr_1x1.1": "conv2.bn",
}


class Yolov7(AnchorNetwork):
    arm: Yolov7Arm

    def __init__(self, arm: Yolov7Arm, classes: int) -> None:
        wiring = Yolov7Wiring(arm)
        super().__init__(arm, AnchorBody(arm, wiring, wiring.outputs, classes, _ANCHORS_PX[arm.pyramid]))

    def load_detector(self, source: bool | str) -> None:
        if source is True and self.arm.width != 1:
            raise TraplineError(
                f"params.yaml: no weights are published for YOLOv7 at width {self.arm.width}. {NO_WEIGHTS}"
            )
        name = "YOLOv7-W6" if self.arm.pyramid == "p3-p6" else "YOLOv7"
        path = checkpoint_file(source, RELEASE, f"{name.lower()}.pt")
        self.load_by_number(path, f"a {name} of width {self.arm.width:g}", self.model.backbone_names)

    def renamed(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        for theirs, ours in _REPCONV_NAMES.items():
            weights = {name.replace(theirs, ours): value for name, value in weights.items()}
        return weights
