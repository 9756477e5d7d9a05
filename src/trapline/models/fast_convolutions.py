"""3×3 convolutions that train faster on a CPU than oneDNN's, to the same numbers."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from trapline.models.winograd import Winograd

MIN_PLACES = 1000
"""In a batch's feature maps. With fewer, or with fewer channels than these, rearranging costs what it saves."""
_MIN_CHANNELS_BY_STRIDE = {(1, 1): 64, (2, 2): 32}
_PLACES_AT_ONCE = 4096


class FastConv2d(nn.Conv2d):
    """A plain convolution, except while it trains in float32 on a CPU."""

    def forward(self, features: Tensor) -> Tensor:
        cpu_training = self.training and features.is_cpu and not torch.is_autocast_enabled("cpu")
        if cpu_training and features.numel() >= MIN_PLACES * self.in_channels:
            return (Winograd if self.stride == (1, 1) else _Halving).apply(features, self.weight)
        return super().forward(features)


def use_fast_convolutions(network: nn.Module) -> None:
    """Replace each convolution that gains by it. Weights and their names stay."""
    for parent in list(network.modules()):
        for name, old in parent.named_children():
            if type(old) is nn.Conv2d and _gains(old):
                new = FastConv2d(old.in_channels, old.out_channels, 3, old.stride[0], 1, bias=False, device="meta")
                new.weight = old.weight
                setattr(parent, name, new.train(old.training))


def _gains(conv: nn.Conv2d) -> bool:
    shape = conv.kernel_size, conv.padding, conv.dilation, conv.groups, conv.padding_mode
    plain = shape == ((3, 3), (1, 1), (1, 1), 1, "zeros") and conv.bias is None
    channels = min(conv.in_channels, conv.out_channels)
    return plain and any(
        conv.stride == stride and channels >= least for stride, least in _MIN_CHANNELS_BY_STRIDE.items()
    )


class _Halving(torch.autograd.Function):
    """At stride 2. The weight's gradient, where oneDNN is slow, is a matrix product over unfolded patches."""

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(features, weight)
        return F.conv2d(features, weight, stride=2, padding=1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        features, weight = context.saved_tensors
        outputs, inputs = weight.shape[:2]
        of_weight = weight.new_zeros(outputs, 9 * inputs)
        images = max(1, _PLACES_AT_ONCE // gradient[0, 0].numel())
        for some, their_gradient in zip(features.split(images), gradient.split(images), strict=True):
            patches = F.pad(some.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1)).unfold(1, 3, 2).unfold(2, 3, 2)
            by_place = their_gradient.permute(0, 2, 3, 1).reshape(-1, outputs)
            of_weight.addmm_(by_place.T, patches.permute(0, 1, 2, 4, 5, 3).reshape(-1, 9 * inputs))
        of_features, _, _ = torch.ops.aten.convolution_backward(
            gradient, features, weight, None, [2, 2], [1, 1], [1, 1], False, [0, 0], 1, [True, False, False]
        )
        return of_features, of_weight.view(outputs, 3, 3, inputs).permute(0, 3, 1, 2)
