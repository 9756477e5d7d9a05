"""A 3×3 convolution with its ReLU, in the form that predicts and in the two forms with branches that train."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from trapline.models.fast_convolutions import use_fast_convolutions

Kernels = tuple[tuple[int, int], ...]
REPVGG: Kernels = (3, 3), (1, 1)
REPACID: Kernels = (3, 3), (1, 3), (3, 1)


class Block(nn.Module):
    """`kernels` are its branches' shapes. It has an identity branch too, where its output is shaped like its input."""

    def __init__(self, inputs: int, outputs: int, stride: int, kernels: Kernels) -> None:
        super().__init__()
        self.shape = inputs, outputs, stride, kernels
        self.has_identity = inputs == outputs and stride == 1

    def _convolution(self, kernel: tuple[int, int]) -> nn.Conv2d:
        inputs, outputs, stride, _ = self.shape
        return nn.Conv2d(inputs, outputs, kernel, stride, (kernel[0] // 2, kernel[1] // 2), bias=False)

    def _norm(self) -> Any:
        return nn.BatchNorm2d(self.shape[1], eps=1e-3, momentum=0.03)


class PlainBlock(Block):
    """One branch. Model folders hold this form, and an export folds its batch norm."""

    def __init__(self, inputs: int, outputs: int, stride: int, kernels: Kernels) -> None:
        super().__init__(inputs, outputs, stride, kernels)
        self.convolution, self.norm = self._convolution((3, 3)), self._norm()

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(self.convolution(features)).relu_()


class BranchedBlock(Block):
    """Each branch has its own batch norm, and the last of those is the identity's."""

    convolutions: Any
    norms: Any

    def __init__(self, inputs: int, outputs: int, stride: int, kernels: Kernels) -> None:
        super().__init__(inputs, outputs, stride, kernels)
        self.convolutions = nn.ModuleList(
            _Pointwise(inputs, outputs, 1, stride, bias=False) if kernel == (1, 1) else self._convolution(kernel)
            for kernel in kernels
        )
        self.norms = nn.ModuleList(self._norm() for _ in range(len(kernels) + self.has_identity))

    def forward(self, features: Tensor) -> Tensor:
        branches = [convolution(features) for convolution in self.convolutions] + [features] * self.has_identity
        total, *others = (norm(branch) for norm, branch in zip(self.norms, branches, strict=True))
        for other in others:
            total += other
        return total.relu_()

    @torch.no_grad()
    def fused(self) -> PlainBlock:
        """With the same outputs as this gives when it predicts."""
        weights = [convolution.weight for convolution in self.convolutions]
        weights += [_identity(weights[0])] * self.has_identity
        scales = [norm.weight / (norm.running_var + norm.eps).sqrt() for norm in self.norms]
        plain = PlainBlock(*self.shape).to(weights[0])
        plain.convolution.weight.copy_(_scaled_sum(weights, scales))
        plain.norm.bias.copy_(sum(n.bias - n.running_mean * s for n, s in zip(self.norms, scales, strict=True)))
        plain.norm.running_var -= plain.norm.eps  # So that it only adds the bias.
        return plain


class _Pointwise(nn.Conv2d):
    """It takes its stride by slicing: oneDNN's own crashes in the backward pass when there are few input channels."""

    def forward(self, features: Tensor) -> Tensor:
        return F.conv2d(features[:, :, :: self.stride[0], :: self.stride[1]], self.weight)


class LinearBlock(Block):
    """Each branch is scaled by channel, and one batch norm follows their sum.

    With constant `scales` it is the paper's CSLA block; Hyper-Search trains them. The branches are linear, so their
    kernels are added up first, and one convolution does the work of all.
    """

    def __init__(self, inputs: int, outputs: int, stride: int, kernels: Kernels) -> None:
        super().__init__(inputs, outputs, stride, kernels)
        self.weights = nn.ParameterList(self._convolution(kernel).weight for kernel in kernels)
        self.scales = nn.ParameterList(torch.ones(outputs) for _ in kernels)
        self.identity = nn.Parameter(torch.ones(outputs, 1, 1, 1)) if self.has_identity else None
        """A depthwise 1×1 kernel, which decays as the others do."""
        self.norm = self._norm()

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(F.conv2d(features, self._kernel(), stride=self.shape[2], padding=1)).relu_()

    @torch.no_grad()
    def fused(self) -> PlainBlock:
        plain = PlainBlock(*self.shape).to(self.weights[0])
        plain.convolution.weight.copy_(self._kernel())
        plain.norm = self.norm
        return plain

    @torch.no_grad()
    def gradient_multiplier(self) -> Tensor:
        """The paper's Grad Mult. A branch with scale s gets s times the gradient, and adds s times its step."""
        squares = _scaled_sum(list(map(torch.ones_like, self.weights)), [scale.square() for scale in self.scales])
        return squares + _identity(squares) if self.has_identity else squares

    def _kernel(self) -> Tensor:
        kernel = _scaled_sum(list(self.weights), list(self.scales))
        return kernel if self.identity is None else kernel + self.identity * _identity(kernel)


def replace_blocks(network: nn.Module, replacement: Callable[..., Block]) -> None:
    """Put `replacement(block)` in the place of each block."""
    like = next(network.parameters())
    for path, block in list(network.named_modules()):
        if isinstance(block, Block):
            network.set_submodule(path, replacement(block).train(block.training))
    use_fast_convolutions(network)
    network.to(like).to(memory_format=torch.channels_last)


def _scaled_sum(weights: Sequence[Tensor], scales: Sequence[Tensor]) -> Tensor:
    """Each kernel in the middle of a 3×3 one, with its output channels scaled."""
    pairs = zip(weights, scales, strict=True)
    first, *others = (_centred(weight * scale[:, None, None, None]) for weight, scale in pairs)
    return sum(others, first)


def _centred(weight: Tensor) -> Tensor:
    rows, columns = ((3 - side) // 2 for side in weight.shape[2:])
    return F.pad(weight, (columns, columns, rows, rows))


def _identity(like: Tensor) -> Tensor:
    """The 3×3 kernel that copies its input."""
    return _centred(torch.eye(len(like), dtype=like.dtype, device=like.device)[:, :, None, None])
