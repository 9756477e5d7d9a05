"""YOLOv6's loss: task-aligned assignment, varifocal loss for classes, and a box loss with or without DFL."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from trapline.models.box_losses import BoxLoss
from trapline.models.yolo.upstream import DFLoss, TaskAlignedAssigner, bbox2dist
from trapline.models.yolov6.arm import Yolov6Arm
from trapline.models.yolov6.heads import BINS, Cells
from trapline.models.yolov6.layers import Layers

_BOX_GAIN, _DFL_GAIN = 2.5, 0.5
_CELLS_FOR_A_BOX, _ANCHORS_FOR_A_BOX = 13, 26
_ALPHA, _GAMMA = 0.75, 2


class Yolov6Loss(nn.Module):
    """The heads' terms, and the sum of the same for the anchor-based aid."""

    def __init__(self, layers: Layers, arm: Yolov6Arm, classes: int) -> None:
        super().__init__()
        size = arm.image_size, arm.image_size
        self.heads = _Terms(Cells(size, layers.strides), _CELLS_FOR_A_BOX, arm, classes)
        if layers.aid:
            self.aid = _Terms(Cells(size, layers.strides, layers.aid.count), _ANCHORS_FOR_A_BOX, arm, classes)

    def forward(self, sides: Tensor, logits: Tensor, *others: Tensor) -> dict[str, Tensor]:
        *aided, class_ids, xyxy_px = others
        terms = self.heads(sides, logits, class_ids, xyxy_px)
        return terms | {"anchor_loss": sum(self.aid(*others).values())} if aided else terms


def varifocal_loss(logits: Tensor, quality: Tensor, positive: Tensor) -> Tensor:
    """Zhang et al. 2021, summed. A positive counts by its quality, and a negative by how wrong it is."""
    weights = torch.where(positive, quality, _ALPHA * logits.sigmoid() ** _GAMMA)
    return (weights * F.binary_cross_entropy_with_logits(logits, quality, reduction="none")).sum()


class _Assigner(TaskAlignedAssigner):
    """YOLOv6 aligns by plain IoU, where Ultralytics takes CIoU."""

    _iou_loss = staticmethod(BoxLoss("iou").forward)

    def iou_calculation(self, gt_bboxes: Tensor, pd_bboxes: Tensor) -> Tensor:
        return (1 - self._iou_loss(pd_bboxes, gt_bboxes)).clamp(0, 1)


class _Terms(nn.Module):
    def __init__(self, cells: Cells, for_a_box: int, arm: Yolov6Arm, classes: int) -> None:
        super().__init__()
        self.cells, self.box_loss, self.dfl = cells, BoxLoss(arm.box_loss), DFLoss(BINS)
        # A box narrower than the finest stride is widened to that, so that some cell's centre lies in it.
        self.assigner = _Assigner(min(for_a_box, len(cells.centres)), classes, 1.0, 6.0, [int(cells.strides.min())])

    def forward(self, sides: Tensor, logits: Tensor, class_ids: Tensor, xyxy_px: Tensor) -> dict[str, Tensor]:
        centres, strides, boxes_px = self.cells.centres, self.cells.strides, self.cells.boxes_px(sides)
        truth = class_ids[..., None], xyxy_px, xyxy_px.any(-1, keepdim=True)
        _, targets_px, quality, assigned, _ = self.assigner(
            logits.detach().sigmoid(), boxes_px.detach(), centres * strides, *truth
        )
        total = quality.sum().clamp(min=1)
        weights, targets_px = quality[assigned].sum(-1) / total, targets_px[assigned]
        terms = {
            "box_loss": _BOX_GAIN * (weights * self.box_loss(boxes_px[assigned], targets_px)).sum(),
            "class_loss": varifocal_loss(logits, quality, quality > 0) / total,
        }
        if sides.shape[-1] > 4:
            cell = assigned.nonzero()[:, 1]
            distances = bbox2dist(centres[cell], targets_px / strides[cell], BINS - 1)
            terms["dfl_loss"] = _DFL_GAIN * (weights * self.dfl(sides[assigned].view(-1, BINS), distances)[:, 0]).sum()
        return terms
