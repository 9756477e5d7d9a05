"""Deformable convolution (Dai et al. 2017)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class DeformableConv(nn.Module):
    """A convolution whose taps each move by a learnt offset. The offsets start at zero, where it is the plain one.

    It gives the numbers of torchvision's `deform_conv2d`, by operators that ONNX has at the opset of TensorRT 8.5.
    """

    def __init__(self, plain: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias, self.groups = plain.weight, plain.bias, plain.groups
        self.side, self.stride, self.dilation = plain.kernel_size[0], plain.stride[0], plain.dilation[0]
        self.padding = int(plain.padding[0])
        self.offsets = nn.Conv2d(
            plain.in_channels, 2 * self.side**2, self.side, self.stride, self.padding, self.dilation
        )
        for parameter in self.offsets.parameters():
            nn.init.zeros_(parameter)

    def forward(self, maps: Tensor) -> Tensor:
        offsets, side = self.offsets(maps).float(), self.side
        (rows, columns), (height, width) = map(int, offsets.shape[2:]), map(int, maps.shape[2:])
        # Each output cell gets its own side × side block of samples, which a convolution of that stride then weighs.
        blocks = offsets.reshape(-1, side, side, 2, rows, columns).permute(3, 0, 4, 1, 5, 2)
        down, across = blocks.reshape(2, -1, rows * side, columns * side)
        y, x = down + self._taps(rows, maps)[:, None], across + self._taps(columns, maps)
        grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], dim=-1)
        samples = F.grid_sample(maps.float(), grid, align_corners=False)
        return F.conv2d(samples, self.weight, self.bias, stride=side, groups=self.groups)

    def _taps(self, cells: int, maps: Tensor) -> Tensor:
        """Along one axis, where the plain convolution samples."""
        places = [cell * self.stride + tap * self.dilation for cell in range(cells) for tap in range(self.side)]
        return torch.tensor(places, dtype=torch.float32, device=maps.device) - self.padding
