"""A detector built by Ultralytics' parser. Its layers have Ultralytics' names, `model.0` and on."""

from itertools import takewhile
from typing import Any

import torch
from torch import Tensor

from trapline.errors import TraplineError
from trapline.models.network import Lesson, TrainingSet
from trapline.models.ultralytics.arm import UltralyticsArm
from trapline.models.ultralytics.lesson import EndToEndLesson
from trapline.models.yolo.checkpoints import NO_WEIGHTS, ULTRALYTICS_RELEASE, checkpoint_file
from trapline.models.yolo.lesson import YoloLesson
from trapline.models.yolo.upstream import GITHUB_ASSETS_NAMES, Conv, parse_model
from trapline.models.yolo.wired_network import WiredNetwork
from trapline.models.yolo.wiring import IMAGE, Wired, Wiring
from trapline.models.yolov8.blocks import Anchors, head_logits
from trapline.models.yolov8.loss import DetectionLoss

_POOLING = ("SPP", "SPPF", "SPPELAN")
_MISWIRED = (AssertionError, AttributeError, IndexError, RuntimeError, TypeError, ValueError, ZeroDivisionError)


class Layers(Wired):
    head: Any

    def __init__(self, arm: UltralyticsArm, classes: int) -> None:
        (layout, scale), activation = arm.resolved(), Conv.default_act
        try:
            modules, _ = parse_model(layout.model_dump() | {"nc": classes, "scale": scale}, 3, False)
            *body, head = modules
            wiring = Wiring()
            for number, module in enumerate(body):
                wiring.add(module, _names(module.f, number))
            wiring.backbone = list(wiring.modules)[: len(layout.backbone)]
            stages = takewhile(lambda row: row[2] not in _POOLING, layout.backbone)
            wiring.stages = wiring.backbone[: len(list(stages))]
            super().__init__(arm, wiring, list(_names(head.f, len(body))))
        except _MISWIRED as error:
            raise TraplineError(
                f"params.yaml: the layers of 'model' don't fit together ({error}). Check their arguments and sources."
            ) from error
        finally:
            Conv.default_act = activation  # The parser sets it for the process, and puts it back only if it succeeds.
        head.stride = torch.tensor(self.strides, dtype=torch.float32)
        head.bias_init()
        self.finish(head)
        self.two_heads = hasattr(head, "one2one_cv2")

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """The one-to-many head's logits, then the one-to-one head's, which the layers below don't learn from."""
        levels = self.levels(pixels)
        one_to_one = self.logits([level.detach() for level in levels], True) if self.two_heads else ()
        return *self.logits(levels, False), *one_to_one

    def logits(self, levels: list[Tensor], one_to_one: bool) -> tuple[Tensor, Tensor]:
        branches = self.head.one2one if one_to_one else self.head.one2many
        return head_logits(levels, branches["box_head"], branches["cls_head"], self.head.reg_max)


class Ultralytics(WiredNetwork):
    arm: UltralyticsArm
    model: Layers
    extent: Tensor

    def __init__(self, arm: UltralyticsArm, classes: int) -> None:
        super().__init__(arm, Layers(arm, classes), 1)
        self.anchors = Anchors(arm.frame_hw, self.model.strides, self.model.head.reg_max)
        self.register_buffer("extent", self.anchors.strides / torch.tensor(arm.frame_hw[::-1] * 2), persistent=False)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        sides, logits = self.model.logits(self.model.levels(pixels), self.model.two_heads and self.arm.end_to_end)
        return self.anchors.boxes(sides) * self.extent, logits.sigmoid()

    def load_detector(self, source: bool | str) -> None:
        model, backbone = self.arm.model, self.model.backbone_names
        name = model if isinstance(model, str) else "the arm's own layout"
        published = min({f"{name}.pt", f"{name.replace('-p6', '6')}u.pt"} & GITHUB_ASSETS_NAMES, default="")
        if source is True and not published:
            raise TraplineError(f"params.yaml: Ultralytics publishes no weights for {name}. {NO_WEIGHTS}")
        # A layout of one's own may differ from the file's anywhere, unless it will not learn what it lacks.
        needed = backbone if isinstance(model, str) or self.model.frozen else backbone[:1]
        self.load_by_number(checkpoint_file(source, ULTRALYTICS_RELEASE, published), name, needed)

    def lesson(self, data: TrainingSet) -> Lesson:
        def loss(**assignment: int) -> DetectionLoss:
            head, arm = self.model.head, self.arm
            return DetectionLoss(head.nc, arm.image_size, self.model.strides, arm.box_loss, head.reg_max, **assignment)

        if self.model.two_heads:
            return EndToEndLesson(self.model, loss(), loss(shortlisted=7, assigned=1), self.arm, data)
        return YoloLesson(self.model, loss(), self.arm, data)


def _names(source: int | list[int], number: int) -> str | list[str]:
    """A negative source counts back from layer `number`."""
    if isinstance(source, int):
        return str(source % number) if number else IMAGE
    return [str(each % number) for each in source]
