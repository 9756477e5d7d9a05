"""The two blocks of YOLOv7 that are not plain convolutions. Their parts have the published checkpoints' names."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from trapline.models.yolo.upstream import Conv


class SpaceToDepth(nn.Module):
    """Each 2 × 2 pixels become channels, column by column."""

    def forward(self, image: Tensor) -> Tensor:
        return torch.cat([image[..., row::2, column::2] for column in (0, 1) for row in (0, 1)], dim=1)


class PyramidPooling(nn.Module):
    """SPPCSPC: maxima over 5, 9 and 13 cells on one branch of a cross-stage partial block."""

    def __init__(self, given: int, width: int) -> None:
        super().__init__()
        self.cv1, self.cv2 = Conv(given, width), Conv(given, width)
        self.cv3, self.cv4 = Conv(width, width, 3), Conv(width, width)
        self.cv5, self.cv6 = Conv(4 * width, width), Conv(width, width, 3)
        self.cv7 = Conv(2 * width, width)

    def forward(self, features: Tensor) -> Tensor:
        pooled = [self.cv4(self.cv3(self.cv1(features)))]
        for _ in range(3):
            pooled.append(F.max_pool2d(pooled[-1], 5, 1, 2))
        return self.cv7(torch.cat([self.cv6(self.cv5(torch.cat(pooled, 1))), self.cv2(features)], 1))
