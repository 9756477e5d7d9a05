"""3×3 convolutions that train with a quarter of the multiplications on a CPU.

Winograd's F(4×4, 3×3) (Lavin and Gray 2016): a 6×6 tile of input and the kernel are each transformed, multiplied
element by element, and transformed back into a 4×4 tile of output. oneDNN's direct kernels already run near the
processor's peak, so less arithmetic is the only way to go faster.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MIN_CHANNELS, MIN_PLACES = 64, 1000
"""With fewer channels, or fewer places in the batch's feature maps, the transforms cost what the products save."""


class WinogradConv2d(nn.Conv2d):
    """A plain convolution, except while it trains in float32 on a CPU."""

    def forward(self, features: Tensor) -> Tensor:
        cpu_training = self.training and features.is_cpu and not torch.is_autocast_enabled("cpu")
        if cpu_training and features.numel() >= MIN_PLACES * self.in_channels:
            return _Winograd.apply(features, self.weight)
        return super().forward(features)


def use_winograd(network: nn.Module) -> None:
    """Replace each convolution that gains by it. Weights and their names stay."""
    for parent in list(network.modules()):
        for name, old in parent.named_children():
            if type(old) is nn.Conv2d and _gains(old):
                new = WinogradConv2d(old.in_channels, old.out_channels, 3, padding=1, bias=False, device="meta")
                new.weight = old.weight
                setattr(parent, name, new.train(old.training))


def _gains(conv: nn.Conv2d) -> bool:
    shape = conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.groups, conv.padding_mode
    plain = shape == ((3, 3), (1, 1), (1, 1), (1, 1), 1, "zeros") and conv.bias is None
    return plain and min(conv.in_channels, conv.out_channels) >= MIN_CHANNELS


def _in_two_dimensions(rows: list[list[float]]) -> Tensor:
    matrix = torch.tensor(rows, dtype=torch.float32)
    return torch.kron(matrix, matrix)


_INPUT = _in_two_dimensions(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_KERNEL = _in_two_dimensions(
    [
        [1 / 4, 0, 0],
        [-1 / 6, -1 / 6, -1 / 6],
        [-1 / 6, 1 / 6, -1 / 6],
        [1 / 24, 1 / 12, 1 / 6],
        [1 / 24, -1 / 12, 1 / 6],
        [0, 0, 1],
    ]
)
_OUTPUT = _in_two_dimensions([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])


def _transform(matrix: Tensor, tiles: Tensor) -> Tensor:
    """Mix the places of a tile, which lead. Gives places × tiles × channels."""
    return (matrix @ tiles.reshape(matrix.shape[1], -1)).view(len(matrix), -1, tiles.shape[-1])


def _tiles(features: Tensor, border: int) -> Tensor:
    """Side × side × N × rows × columns × channels: each 4×4 tile with a border of its neighbours."""
    height, width = features.shape[2:]
    padding = (0, 0, border, border + -width % 4, border, border + -height % 4)
    padded = features.permute(0, 2, 3, 1)
    padded = F.pad(padded, padding) if any(padding) else padded
    side = 4 + 2 * border
    return padded.unfold(1, side, 4).unfold(2, side, 4).permute(4, 5, 0, 1, 2, 3)


class _Winograd(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor) -> Tensor:
        count, _, height, width = features.shape
        tiles = _tiles(features, 1)
        rows, columns = tiles.shape[3:5]
        spectra, kernels = _transform(_INPUT, tiles), _transform(_KERNEL, weight.permute(2, 3, 0, 1))
        context.save_for_backward(spectra, kernels)
        output = _transform(_OUTPUT, spectra @ kernels.mT).view(4, 4, count, rows, columns, -1)
        output = output.permute(2, 3, 0, 4, 1, 5).reshape(count, rows * 4, columns * 4, -1)
        # Detached, as autograd forbids changing a view made here in place.
        return output[:, :height, :width].contiguous().permute(0, 3, 1, 2).detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        spectra, kernels = context.saved_tensors
        count, _, height, width = gradient.shape
        tiles = _tiles(gradient, 0)
        rows, columns = tiles.shape[3:5]
        products = _transform(_OUTPUT.T, tiles)
        of_weight = _transform(_KERNEL.T, products.mT @ spectra).unflatten(0, (3, 3)).permute(2, 3, 0, 1)
        of_tiles = (
            _transform(_INPUT.T, products @ kernels).view(6, 6, count, rows, columns, -1).permute(2, 3, 0, 4, 1, 5)
        )
        # Each tile's last two rows and columns overlap the next tile's first.
        total = gradient.new_zeros(count, rows + 1, 4, columns + 1, 4, spectra.shape[-1])
        total[:, :-1, :, :-1] = of_tiles[:, :, :4, :, :4]
        total[:, 1:, :2, :-1] += of_tiles[:, :, 4:, :, :4]
        total[:, :-1, :, 1:, :2] += of_tiles[:, :, :4, :, 4:]
        total[:, 1:, :2, 1:, :2] += of_tiles[:, :, 4:, :, 4:]
        return total.flatten(3, 4).flatten(1, 2)[:, 1 : height + 1, 1 : width + 1].permute(0, 3, 1, 2), of_weight
