"""An anchor-based YOLO: its decoding, its choice of anchors and its lesson."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from trapline.models.network import Lesson, TrainingSet
from trapline.models.yolo.anchor_fitting import best_possible_recall, box_sizes_px, fit_anchors
from trapline.models.yolo.anchor_head import ANCHORS, AnchorBody, Grid
from trapline.models.yolo.anchor_loss import AnchorLoss
from trapline.models.yolo.lesson import YoloLesson
from trapline.models.yolo.recipe import AnchorArm
from trapline.models.yolo.wired_network import WiredNetwork
from trapline.progress import say

_GOOD_RECALL = 0.98


class AnchorNetwork(WiredNetwork):
    arm: AnchorArm
    model: AnchorBody
    frame_wh: Tensor

    def __init__(self, arm: AnchorArm, model: AnchorBody) -> None:
        super().__init__(arm, model, ANCHORS)
        self.grid = Grid(arm.frame_hw, model.strides)
        self.register_buffer("frame_wh", torch.tensor(arm.frame_hw[::-1]).float(), persistent=False)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        logits, anchors_px = self.model(pixels)
        shares = logits.sigmoid()
        return self.grid.boxes(shares, anchors_px, self.frame_wh), shares[..., 4:5] * shares[..., 5:]

    def float_lessons(self, data: TrainingSet) -> Iterator[Lesson]:
        self._choose_anchors(data)
        return super().float_lessons(data)

    def lesson(self, data: TrainingSet) -> Lesson:
        return YoloLesson(self.model, AnchorLoss(self.arm, self.model.head.classes, self.model.strides), self.arm, data)

    def facts(self) -> dict[str, Any]:
        head = self.model.head
        by_stride = zip(self.model.strides, head.anchors_px.double().round(decimals=1).tolist(), strict=True)
        return {
            "anchors_px_by_stride": {str(stride): anchors for stride, anchors in by_stride},
            "best_possible_recall": round(head.best_possible_recall.item(), 4),
        }

    def _choose_anchors(self, data: TrainingSet) -> None:
        head, sizes_px = self.model.head, box_sizes_px(data, self.arm.image_size)
        if not len(sizes_px):
            return
        recall, origin = best_possible_recall(sizes_px, head.anchors_px.cpu().numpy()), "The published anchors"
        if self.arm.anchors == "fitted" or (self.arm.anchors == "auto" and recall <= _GOOD_RECALL):
            fitted = fit_anchors(sizes_px, ANCHORS * len(self.model.strides), data.seed)
            if fitted is None:
                origin = "The boxes have too few sizes for k-means. The published anchors"
            elif (fitted_recall := best_possible_recall(sizes_px, fitted)) > recall or self.arm.anchors == "fitted":
                head.anchors_px.copy_(torch.from_numpy(fitted).view_as(head.anchors_px))
                recall, origin = fitted_recall, "Anchors fitted by k-means"
        head.best_possible_recall.fill_(recall)
        sizes = " ".join(f"{width:.0f}×{height:.0f}" for width, height in head.anchors_px.view(-1, 2).tolist())
        say(f"{origin} ({sizes} px) have a best possible recall of {recall:.3f} on {len(sizes_px):,} boxes")
