"""The YOLOv5 network. Its layers have the numbers that they have in the `ultralytics/yolov5` repository."""

from trapline.models.yolo.anchor_head import AnchorBody
from trapline.models.yolo.anchor_network import AnchorNetwork
from trapline.models.yolo.checkpoints import checkpoint_file
from trapline.models.yolo.upstream import C3, SPPF, Conv
from trapline.models.yolo.wiring import IMAGE, Wiring
from trapline.models.yolov5.arm import Yolov5Arm

RELEASE = "https://github.com/ultralytics/yolov5/releases/download/v7.0"
_SCALES = {"n": (1, 16), "s": (1, 32), "m": (2, 48), "l": (3, 64), "x": (4, 80)}
"""Bottlenecks in the shallowest block, and channels at stride 2."""
_ANCHORS_PX = [[(10, 13), (16, 30), (33, 23)], [(30, 61), (62, 45), (59, 119)], [(116, 90), (156, 198), (373, 326)]]


class Yolov5(AnchorNetwork):
    arm: Yolov5Arm

    def __init__(self, arm: Yolov5Arm, classes: int) -> None:
        super().__init__(arm, AnchorBody(arm, *_wire(*_SCALES[arm.scale]), classes, _ANCHORS_PX))

    def load_detector(self, source: bool | str) -> None:
        path = checkpoint_file(source, RELEASE, f"yolov5{self.arm.scale}.pt")
        self.load_by_number(path, f"a YOLOv5{self.arm.scale}", self.model.backbone_names)


def _wire(depth: int, narrowest: int) -> tuple[Wiring, list[str]]:
    """CSPDarknet and SPPF, then a path aggregation network: down the pyramid and up again."""
    wiring, widths = Wiring(), {level: narrowest << (level - 1) for level in range(2, 6)}

    def csp(source: str, level: int, bottlenecks: int = depth, shortcut: bool = False) -> str:
        return wiring.add(C3(wiring.channels[source], widths[level], bottlenecks, shortcut), source, widths[level])

    last, stages = wiring.add(Conv(3, narrowest, 6, 2, 2), IMAGE, narrowest), {}
    for level, times in zip(widths, (1, 2, 3, 1), strict=True):
        last = stages[level] = csp(wiring.conv(last, widths[level], 3, 2), level, depth * times, shortcut=True)
    wiring.stages = list(wiring.modules)
    pooling = SPPF(widths[5], widths[5])
    pooling.cv1.act = Conv.default_act  # The class's default is YOLO26's, which has none.
    last, narrowed = wiring.add(pooling, last, widths[5]), {}
    wiring.backbone = list(wiring.modules)
    for level in (4, 3):
        narrowed[level + 1] = wiring.conv(last, widths[level])
        last = csp(wiring.join(wiring.up(narrowed[level + 1]), stages[level]), level)
    outputs = [last]
    for level in (4, 5):
        outputs.append(csp(wiring.join(wiring.conv(outputs[-1], widths[level - 1], 3, 2), narrowed[level]), level))
    return wiring, outputs
