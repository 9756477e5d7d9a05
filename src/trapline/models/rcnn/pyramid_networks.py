"""Fast, Faster and Mask R-CNN: one pass of the backbone, and a feature pyramid that every region is pooled from."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from trapline.models.network import Lesson, TrainingSet
from trapline.models.rcnn.arm import RcnnArm
from trapline.models.rcnn.fixed_shapes import STRIDES, best_proposals, pooled
from trapline.models.rcnn.kernels import native_roi_align
from trapline.models.rcnn.lesson import Target
from trapline.models.rcnn.two_stage import TwoStage, batched
from trapline.progress import say

_LEVELS = [str(level) for level in range(len(STRIDES))]
_BOX_CELLS, _MASK_CELLS = 7, 14
_SHAPES = (0.5, 1.0, 2.0)
_Proposed = tuple[list[Tensor], dict[str, Tensor]]
"""Each picture's regions, and the losses of proposing them."""


class FastRcnn(TwoStage):
    def __init__(self, arm: RcnnArm, classes: int) -> None:
        super().__init__(arm)
        self.backbone["fpn"] = FeaturePyramidNetwork(self.body.channels, arm.pyramid_width, LastLevelMaxPool())
        self.roi_heads.box_roi_pool = self._pool(_BOX_CELLS)
        self.roi_heads.box_head = TwoMLPHead(arm.pyramid_width * _BOX_CELLS**2, arm.head_width)
        self.roi_heads.box_predictor = FastRCNNPredictor(arm.head_width, classes + 1)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        levels = list(self._pyramid(pixels).values())
        return batched([self._judged(levels, *each) for each in enumerate(self.searched(pixels))])

    def losses(self, pixels: Tensor, targets: list[Target]) -> dict[str, Tensor]:
        pyramid = {level: maps.float() for level, maps in self._pyramid(pixels).items()}
        # torchvision gives anchors and boxes the maps' type, and bfloat16 has only every fourth pixel from 512 on.
        with torch.autocast(pixels.device.type, enabled=False), native_roi_align():
            proposals, losses = self._training_proposals(pyramid, targets)
            return losses | self.roi_heads(pyramid, proposals, [self.arm.frame_hw] * len(targets), targets)[1]

    def _pool(self, cells: int) -> MultiScaleRoIAlign:
        """Regions go to levels as in Lin et al. 2017, whose 224 pixels belong with anchors from 32 on."""
        return MultiScaleRoIAlign(_LEVELS, cells, sampling_ratio=2, canonical_scale=7 * self.arm.anchor_size)

    def _pyramid(self, pixels: Tensor) -> dict[str, Tensor]:
        return self.backbone["fpn"](OrderedDict(zip(_LEVELS, self.body(self.body.normalised(pixels)), strict=True)))

    def _judged(self, levels: list[Tensor], picture: int, regions: Tensor) -> tuple[Tensor, Tensor]:
        heads, own = self.roi_heads, [level[picture : picture + 1] for level in levels[: len(STRIDES)]]
        return self.candidates(regions, *heads.box_predictor(heads.box_head(pooled(heads.box_roi_pool, own, regions))))

    def _training_proposals(self, pyramid: dict[str, Tensor], targets: list[Target]) -> _Proposed:
        return [target["proposals"] for target in targets], {}


class FasterRcnn(FastRcnn):
    anchors: Tensor

    def __init__(self, arm: RcnnArm, classes: int) -> None:
        super().__init__(arm, classes)
        width, strides = arm.pyramid_width, (*STRIDES, 2 * STRIDES[-1])
        sizes = tuple((arm.anchor_size * stride // STRIDES[0],) for stride in strides)
        most = dict.fromkeys(("training", "testing"), arm.most_proposals)
        self.rpn = RegionProposalNetwork(
            AnchorGenerator(sizes, (_SHAPES,) * len(sizes)),
            RPNHead(width, len(_SHAPES)),
            fg_iou_thresh=0.7,
            bg_iou_thresh=0.3,
            batch_size_per_image=256,
            positive_fraction=0.5,
            pre_nms_top_n=most,
            post_nms_top_n=most,
            nms_thresh=0.7,
        )
        grids = [torch.empty([-(-side // stride) for side in arm.frame_hw]) for stride in strides]
        self.register_buffer("anchors", self.rpn.anchor_generator(self._frames(1), grids)[0], persistent=False)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        levels = list(self._pyramid(pixels).values())
        proposals = best_proposals(self.rpn, levels, self.anchors, self.extent)
        boxes, scores = zip(*(self._judged(levels, *each) for each in enumerate(proposals)), strict=True)
        return torch.stack(boxes), torch.stack(scores)

    def _training_proposals(self, pyramid: dict[str, Tensor], targets: list[Target]) -> _Proposed:
        return self.rpn(self._frames(len(targets)), pyramid, targets)

    def _frames(self, count: int) -> ImageList:
        """Of the pictures, torchvision's proposal network reads only the sizes."""
        return ImageList(torch.empty(0, *self.arm.frame_hw), [self.arm.frame_hw] * count)


class MaskRcnn(FasterRcnn):
    """Its mask head shapes the pyramid in training, and takes no part in finding boxes."""

    def __init__(self, arm: RcnnArm, classes: int) -> None:
        super().__init__(arm, classes)
        width = arm.pyramid_width
        self.roi_heads.mask_roi_pool = self._pool(_MASK_CELLS)
        self.roi_heads.mask_head = MaskRCNNHeads(width, (width,) * 4, dilation=1)
        self.roi_heads.mask_predictor = MaskRCNNPredictor(width, width, classes + 1)
        self._masks: dict[str, int] = {}

    def lessons(self, data: TrainingSet) -> Iterator[Lesson]:
        originals = [example for example in data.examples if not example.augmented]
        boxes = sum(len(example.class_ids) for example in originals)
        given = sum(mask is not None for example in originals for mask in example.masks)
        self._masks = {"masks_given": given, "masks_derived_from_boxes": boxes - given}
        if given < boxes:
            say(
                f"{boxes - given:,} of {boxes:,} boxes have no mask, so Mask R-CNN derives theirs from the box: "
                "the ellipse inside it. COCO's `segmentation` gives real ones."
            )
        return super().lessons(data)

    def facts(self) -> dict[str, Any]:
        return self._masks
