"""YOLOv8's loss, with any box loss in the place of its CIoU."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from trapline.models.box_loss_names import BoxLossName
from trapline.models.box_losses import BoxLoss
from trapline.models.yolo.upstream import DFLoss, TaskAlignedAssigner, bbox2dist
from trapline.models.yolov8.blocks import BINS, Anchors

_BOX_GAIN, _CLASS_GAIN, _DFL_GAIN = 7.5, 0.5, 1.5


class DetectionLoss(nn.Module):
    """Equal to Ultralytics' `v8DetectionLoss`, but only the assigned anchors' boxes are decoded with a gradient."""

    def __init__(
        self,
        classes: int,
        image_size: int,
        strides: list[int],
        box_loss: BoxLossName,
        bins: int = BINS,
        shortlisted: int = 10,
        assigned: int | None = None,
    ) -> None:
        """A box claims `shortlisted` anchors, and keeps the best `assigned` of those that it wins."""
        super().__init__()
        self.size, self.bins = image_size, bins
        self.anchors = Anchors((image_size, image_size), strides, bins)
        self.assigner = TaskAlignedAssigner(shortlisted, classes, alpha=0.5, beta=6.0, stride=strides, topk2=assigned)
        self.box_loss = BoxLoss(box_loss)
        self.dfl = DFLoss(bins)

    def forward(self, sides: Tensor, logits: Tensor, class_ids: Tensor, xyxy_px: Tensor) -> dict[str, Tensor]:
        """The truth is N × boxes and N × boxes × 4, padded with zeros."""
        centres, strides = self.anchors.centres, self.anchors.strides
        with torch.no_grad():
            _, target_xyxy_px, target_scores, assigned, _ = self.assigner(
                logits.sigmoid(),
                self.anchors.boxes(sides) * strides,
                centres * strides,
                class_ids[..., None],
                xyxy_px,
                xyxy_px.any(-1, keepdim=True),
            )
        total = target_scores.sum().clamp(min=1)
        image, anchor = assigned.nonzero(as_tuple=True)
        weights = target_scores[image, anchor].sum(-1) / total
        sides, targets = sides[image, anchor], target_xyxy_px[image, anchor] / strides[anchor]
        if self.bins > 1:
            dfl = self.dfl(sides.view(-1, self.bins), bbox2dist(centres[anchor], targets, self.bins - 1)).squeeze(-1)
        else:  # With no distribution, the error of the distances as a share of the picture takes its place.
            dfl = ((sides.squeeze(-1) - bbox2dist(centres[anchor], targets)).abs() * strides[anchor]).mean(
                -1
            ) / self.size
        return {
            "box_loss": _BOX_GAIN * (weights * self.box_loss(self.anchors.boxes(sides, anchor), targets)).sum(),
            "class_loss": _CLASS_GAIN
            * F.binary_cross_entropy_with_logits(logits, target_scores, reduction="sum")
            / total,
            "dfl_loss": _DFL_GAIN * (weights * dfl).sum(),
        }
