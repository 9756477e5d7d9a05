"""R-CNN (Girshick et al. 2014): each region is warped to a square, and passes the whole backbone by itself."""

from collections.abc import Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models.detection.roi_heads import fastrcnn_loss
from torchvision.ops import roi_align

from trapline.models.network import Window
from trapline.models.rcnn.arm import RcnnArm
from trapline.models.rcnn.kernels import native_roi_align
from trapline.models.rcnn.lesson import Target
from trapline.models.rcnn.two_stage import TwoStage, batched

_CONTEXT = 16 / 195
"""On each side of a region, as a share of it: 16 of the 227 warped pixels."""
_LOGITS_A_MARGIN = 5
_AT_ONCE = 64


class Rcnn(TwoStage):
    """A softmax fine-tunes the backbone. Linear SVMs, which learn from its features without changing them, predict."""

    def __init__(self, arm: RcnnArm, classes: int) -> None:
        super().__init__(arm)
        width = self.body.channels[-1]
        self.softmax, self.svms = nn.Linear(width, classes + 1), nn.Linear(width, classes)
        self.regressor = nn.Linear(4 * width, 4 * (classes + 1))
        nn.init.constant_(self.svms.bias, -1)
        for parameter in (self.svms.weight, *self.regressor.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        pictures = []
        for picture, regions in zip(pixels.split(1), self.searched(pixels), strict=True):
            boxes, scores = zip(*(self._judged(picture, some) for some in regions.split(_AT_ONCE)), strict=True)
            pictures.append((torch.cat(boxes), torch.cat(scores)))
        return batched(pictures)

    def losses(self, pixels: Tensor, targets: list[Target]) -> dict[str, Tensor]:
        proposals = [target["proposals"] for target in targets]
        regions, _, labels, wanted_deltas = self.roi_heads.select_training_samples(proposals, targets)
        features, deltas = self._described(pixels, regions)
        classifier, box = fastrcnn_loss(self.softmax(features), deltas, labels, wanted_deltas)
        signs = 2 * F.one_hot(torch.cat(labels), self.softmax.out_features)[:, 1:] - 1
        hinge = (1 - signs * self.svms(features.detach())).relu().sum(dim=1).mean()
        return {"classifier": classifier, "box_reg": box, "svm": hinge}

    def audit_passes(self, pixels: Tensor, candidates: Sequence[int]) -> Iterator[tuple[Tensor, Window]]:
        (regions,) = self.searched(pixels)
        for region in regions[list(candidates), None]:
            yield self._judged(pixels, region)[1][0], tuple((_with_context(region)[0] / self.extent).tolist())

    def _judged(self, picture: Tensor, regions: Tensor) -> tuple[Tensor, Tensor]:
        features, deltas = self._described(picture, [regions])
        return self.candidates(regions, F.pad(self.svms(features) * _LOGITS_A_MARGIN, (1, 0)), deltas)

    def _described(self, pixels: Tensor, regions: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Each region's features, and its box's corrections, which need to know where in the region things are."""
        windows = [_with_context(each) for each in regions]
        with native_roi_align():
            warped = roi_align(self.body.normalised(pixels), windows, self.arm.region_size, aligned=True)
        maps = self.body(warped.contiguous(memory_format=torch.channels_last))[-1]
        return maps.mean(dim=(2, 3)), self.regressor(F.adaptive_avg_pool2d(maps, 2).flatten(1))


def _with_context(xyxy_px: Tensor) -> Tensor:
    margin = _CONTEXT * (xyxy_px[:, 2:] - xyxy_px[:, :2])
    return xyxy_px + torch.cat([-margin, margin], dim=1)
