"""The RepACID optimiser: SGD that moves a plain block as it would move the sum of a linear block's branches."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter


class RepAcidOptimizer(torch.optim.SGD):
    """Momentum and weight decay are linear in the branches, so they need no change: only the gradient is scaled."""

    def __init__(self, groups: Any, multipliers: Mapping[Parameter, Tensor], rate: float, momentum: float) -> None:
        super().__init__(groups, rate, momentum, nesterov=True, fused=True)
        self._multipliers = {weight: multiplier.to(weight) for weight, multiplier in multipliers.items()}
        self.register_step_pre_hook(RepAcidOptimizer._multiply)

    def _multiply(self, *_: Any) -> None:
        for weight, multiplier in self._multipliers.items():
            if weight.grad is not None:
                weight.grad *= multiplier
