"""torchvision's choice of proposals and its pooling, with no shape that depends on the picture, as an export needs."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.models.detection.rpn import RegionProposalNetwork
from torchvision.ops import MultiScaleRoIAlign, nms, roi_align

from trapline.models.rcnn.kernels import native_roi_align

STRIDES = (4, 8, 16, 32)
_CANONICAL_STRIDE = 16
_LAST = -1e4


def best_proposals(rpn: RegionProposalNetwork, levels: list[Tensor], anchors: Tensor, extent: Tensor) -> list[Tensor]:
    """For each picture, as `rpn` in evaluation gives them. Where too few are left, the best is repeated."""
    most, (logits, deltas) = rpn.post_nms_top_n(), rpn.head(levels)
    counts = [int(each[0].numel()) for each in logits]
    logits = torch.cat([each.permute(0, 2, 3, 1).flatten(1) for each in logits], dim=1).detach()
    deltas = torch.cat([each.permute(0, 2, 3, 1).flatten(1) for each in deltas], dim=1).detach()
    tops = [min(rpn.pre_nms_top_n(), count) for count in counts]
    # Levels are set far apart, so that each is suppressed by itself.
    apart = torch.tensor([[2.0 * level] for level, top in enumerate(tops) for _ in range(top)]).to(extent) * extent
    proposals = []
    for picture in range(int(logits.shape[0])):
        by_level = zip(logits[picture].split(counts), tops, strict=True)
        rows = torch.cat([_best(each, top) + sum(counts[:level]) for level, (each, top) in enumerate(by_level)])
        boxes = rpn.box_coder.decode_single(deltas[picture].view(-1, 4)[rows], anchors[rows])
        boxes = torch.minimum(boxes.relu(), extent)
        has_area = (boxes[:, 2:] - boxes[:, :2]).amin(dim=1) >= rpn.min_size
        # By logit, since sure chances all round to 1.
        kept = nms(boxes + apart, logits[picture][rows].masked_fill(~has_area, _LAST), rpn.nms_thresh)
        proposals.append(boxes[torch.cat([kept, kept[:1].expand(most)])[:most].view(most)])
    return proposals


def _best(logits: Tensor, count: int) -> Tensor:
    """Of equal ones, the first: ONNX's TopK promises that, and torch's doesn't."""
    return logits.topk(count)[1] if torch.jit.is_tracing() else logits.argsort(descending=True, stable=True)[:count]


def pooled(pool: MultiScaleRoIAlign, levels: list[Tensor], xyxy_px: Tensor) -> Tensor:
    """What `pool` gives for one picture. The levels are laid one below another, so that one RoIAlign serves all."""
    sheets, tops, width = [], [0], int(levels[0].shape[3])
    for level in levels:
        edged = F.pad(level, (0, 1, 0, 1), mode="replicate")  # RoIAlign repeats a map's last cells.
        sheets.append(F.pad(edged, (0, width - int(level.shape[3]))))
        tops.append(tops[-1] + int(edged.shape[2]))
    sides = xyxy_px[:, 2:] - xyxy_px[:, :2]
    least_areas = [(pool.canonical_scale * stride / _CANONICAL_STRIDE) ** 2 for stride in STRIDES[1:]]
    chosen = (sides[:, :1] * sides[:, 1:] >= torch.tensor(least_areas).to(sides)).long().sum(dim=1)
    scales = torch.tensor([[1 / stride] for stride in STRIDES]).to(sides)
    shifts = torch.tensor([[0, top, 0, top] for top in tops[:-1]]).to(sides)
    rois = F.pad(xyxy_px * scales[chosen] + shifts[chosen], (1, 0))
    with native_roi_align():
        return roi_align(torch.cat(sheets, dim=2), rois, pool.output_size, sampling_ratio=pool.sampling_ratio)
