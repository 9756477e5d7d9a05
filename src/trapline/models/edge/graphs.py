"""The two graphs of the family, each on a backbone of its own: find boxes, then look at each one closely."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from trapline.models.box_head import BoxHead, Neighbours, cell_centres
from trapline.models.edge.arm import EdgeArm
from trapline.models.sides_head import SidesHead
from trapline.models.yolo.backbone import TimmBackbone

_STRIDE = 16
_BLACK, _CONTRAST = 0.01, 0.75
_POOLING_SPREAD = 0.22
"""In crop sides: the corners are mostly background."""


class _Neck(nn.Module):
    """Joins the maps at strides 16 and 32."""

    def __init__(self, backbone: TimmBackbone, width: int) -> None:
        super().__init__()
        self.fine, self.coarse = (
            nn.Sequential(nn.Conv2d(backbone.channels[level], width, 1, bias=False), nn.BatchNorm2d(width))
            for level in (4, 5)
        )
        self.blocks = nn.Sequential(nn.ReLU(), Neighbours(width, 1), Neighbours(width, 2))

    def forward(self, maps: dict[int, Tensor]) -> Tensor:
        return self.blocks(self.fine(maps[4]) + F.interpolate(self.coarse(maps[5]), scale_factor=2))


class _Norm(nn.BatchNorm1d):
    """An epoch may end on a batch of one crop, which has no statistics of its own."""

    def forward(self, features: Tensor) -> Tensor:
        if self.training and len(features) == 1:
            return F.batch_norm(features, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)
        return super().forward(features)


def first_layers(backbone: TimmBackbone) -> list[nn.Module]:
    """Those with weights, up to stride 8: half of the work, and a few hundredths of the weights."""
    last = backbone.features.feature_info.module_name(backbone.levels.index(3))
    layers = [(name, each) for name, each in backbone.features.named_modules() if list(each.parameters(False))]
    names = f"{last}.", f"{last.replace('.', '_')}."  # timm flattens most models: `stages.1` is then `stages_1`.
    count = max(place for place, (name, _) in enumerate(layers, 1) if f"{name}.".startswith(names))
    return [layer for _, layer in layers[:count]]


def _image(pixels: Tensor) -> Tensor:
    return pixels.permute(0, 3, 1, 2).float() / 255


class FrameGraph(nn.Module):
    def __init__(self, arm: EdgeArm) -> None:
        super().__init__()
        self.backbone = TimmBackbone(arm.frame_backbone)
        rows, columns = (side // _STRIDE for side in arm.frame_hw)
        neck = _Neck(self.backbone, arm.head_width)
        self.head = BoxHead(neck, arm.head_width, (rows, columns))

    def maps(self, pixels: Tensor) -> dict[int, Tensor]:
        """Of the picture at one exposure, with its shadows lifted: much of a night frame is nearly black."""
        image = (_image(pixels) + _BLACK).sqrt()
        rows, columns = (int(side) // 8 for side in pixels.shape[1:3])
        exposure = image[..., rows:-rows, columns:-columns].mean(dim=(1, 2, 3), keepdim=True)
        return self.backbone((image / (exposure / _CONTRAST) - (_CONTRAST - 0.45)).clamp(-0.2, 1.5))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        boxes, logits = self.head(self.maps(pixels))
        return boxes, logits.sigmoid()[..., None]


class CropGraph(nn.Module):
    """`species` has a logit for each class, and a last one for background. `quality` foresees the box's IoU."""

    pooling: Tensor

    def __init__(self, arm: EdgeArm, classes: int) -> None:
        super().__init__()
        self.backbone = TimmBackbone(arm.crop_backbone)
        side, features = arm.crop // _STRIDE, self.backbone.channels[5]
        self.head = SidesHead(_Neck(self.backbone, arm.head_width), arm.head_width, side)
        self.norm = _Norm(features)
        self.species = nn.Linear(features, classes + 1)
        self.quality = nn.Linear(features, 1)
        offsets = (cell_centres(side // 2, side // 2) - 0.5) / _POOLING_SPREAD
        self.register_buffer("pooling", (-0.5 * offsets.square().sum(dim=1)).softmax(dim=0), persistent=False)

    def maps(self, pixels: Tensor) -> dict[int, Tensor]:
        return self.backbone(_image(pixels))

    def describe(self, maps: dict[int, Tensor]) -> Tensor:
        return self.norm((maps[5].flatten(2) * self.pooling).sum(dim=2))

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        maps = self.maps(pixels)
        box, description = self.head(maps)[0], self.describe(maps)
        logits = self.species(description)
        present = logits.softmax(dim=1)[:, :-1].sum(dim=1) * self.quality(description)[:, 0].sigmoid()
        return box, present, logits[:, :-1].softmax(dim=1), torch.zeros_like(present)
