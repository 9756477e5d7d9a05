"""The YOLOv6 network. It has branches only while it trains."""

import copy
from collections.abc import Iterator

import torch
from torch import Tensor

from trapline.errors import TraplineError
from trapline.models.network import Lesson, TrainingSet
from trapline.models.yolo.anchor_fitting import best_possible_recall, box_sizes_px, fit_anchors
from trapline.models.yolo.network import YoloNetwork
from trapline.models.yolov6.arm import Yolov6Arm
from trapline.models.yolov6.blocks import BranchedBlock, LinearBlock, replace_blocks
from trapline.models.yolov6.heads import AnchorAid, Cells
from trapline.models.yolov6.layers import Layers
from trapline.models.yolov6.lesson import Yolov6Lesson
from trapline.progress import say


class Yolov6(YoloNetwork):
    arm: Yolov6Arm
    model: Layers
    extent: Tensor

    def __init__(self, arm: Yolov6Arm, classes: int) -> None:
        super().__init__(arm, Layers(arm, classes))
        self.classes, self.cells = classes, Cells(arm.frame_hw, self.model.strides)
        self.register_buffer("extent", torch.tensor(arm.frame_hw[::-1] * 2, dtype=torch.float32), persistent=False)
        self.audit_layer = self._neck_output(arm.heads - 1)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        sides, logits = self.model(pixels)
        return self.cells.boxes_px(sides) / self.extent, logits.sigmoid()

    def load_detector(self, source: bool | str) -> None:
        raise TraplineError(
            "params.yaml: a YOLOv6 arm trains from random weights, as in its paper. Set its 'pretrained' to false, or "
            "also set 'backbone' to a timm model, such as resnet18.a1_in1k."
        )

    def lesson(self, data: TrainingSet) -> Lesson:
        return Yolov6Lesson(self.model, self.arm, self.classes, data, {})

    def float_lessons(self, data: TrainingSet) -> Iterator[Lesson]:
        self.model.aid = self._anchor_aid(data)
        yield from self._plain_lessons(data) if self.arm.rep_optimizer else self._branched_lessons(data)
        self.model.aid = None

    def audit_layer_for(self, candidate: int) -> str:
        return self._neck_output(self.model.strides.index(int(self.cells.strides[candidate])))

    def _branched_lessons(self, data: TrainingSet) -> Iterator[Lesson]:
        replace_blocks(self.model, lambda block: BranchedBlock(*block.shape))
        yield self.lesson(data)
        replace_blocks(self.model, BranchedBlock.fused)

    def _plain_lessons(self, data: TrainingSet) -> Iterator[Lesson]:
        """Hyper-Search trains a stand-in, of which only the scales are kept. The network then starts afresh."""
        replace_blocks(self.model, lambda block: LinearBlock(*block.shape))
        afresh, epochs = copy.deepcopy(self.model), self.arm.search_epochs
        briefer = {"epochs": epochs, "close_mosaic": self.arm.close_mosaic * epochs // self.arm.epochs}
        search = Yolov6Lesson(self.model, self.arm.model_copy(update=briefer), self.classes, data, {})
        search.name = "hyper-search"
        yield search
        multipliers = {}
        for path, block in afresh.named_modules():
            if isinstance(block, LinearBlock):
                searched = self.model.get_submodule(path)
                block.scales, block.identity = searched.scales, searched.identity  # type: ignore[assignment]
                multipliers[f"{path}.convolution.weight"] = block.gradient_multiplier().cpu()
        self.model = afresh
        replace_blocks(self.model, LinearBlock.fused)
        yield Yolov6Lesson(self.model, self.arm, self.classes, data, multipliers)

    def _anchor_aid(self, data: TrainingSet) -> AnchorAid | None:
        if not (count := self.arm.anchors * self.arm.heads):
            return None
        sizes_px = box_sizes_px(data, self.arm.image_size)
        if (anchors_px := fit_anchors(sizes_px, count, data.seed)) is None:
            say(f"The boxes have fewer than {count} different sizes, so no anchors aid the training.")
            return None
        listed = ", ".join(f"{width:.0f}×{height:.0f}" for width, height in anchors_px)
        say(f"Anchors: {listed} px. Their best possible recall is {best_possible_recall(sizes_px, anchors_px):.3f}.")
        return AnchorAid(self.model.heads, self.model.strides, anchors_px).to(self.extent.device)

    def _neck_output(self, head: int) -> str:
        return f"model.bottom_up.{head - 1}" if head else f"model.top_down.{self.arm.heads - 2}"
