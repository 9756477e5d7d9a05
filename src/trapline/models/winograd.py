"""Winograd's F(4×4, 3×3) (Lavin and Gray 2016): a 3×3 convolution in a quarter of the multiplications.

A 6×6 tile of input and the kernel are each transformed, multiplied element by element, and transformed back into a
4×4 tile of output.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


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


class Winograd(torch.autograd.Function):
    """At stride 1, with a padding of 1."""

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
