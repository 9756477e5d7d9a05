"""Quantisation-aware training: a further, short lesson in which the network rounds as its INT8 export will.

No module is replaced. The lesson's calls to torch are intercepted, so any convolutional family can use it. Batch norm
is frozen, and then only scales each output channel: since each has its own step, a weight gets the same level whether
the batch norm is folded into it or not.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from trapline.models.levels import MIN_INPUTS, SAFE_TOP_WEIGHT, TOP_LEVEL, Grid, sharing_a_scale, with_headroom
from trapline.models.network import Lesson, Network

RATE = 0.003
"""At its peak, the largest share by which one step can change a layer's output."""
CALIBRATION_EXAMPLES = 64
_WARMUP_SHARE = 0.1
_MOVES = frozenset({"cat", "concat", "chunk", "split", "max_pool2d", "interpolate"})


def rounding_lessons(network: Network, lesson: Lesson, epochs: int, rate: float = RATE) -> Iterator[Lesson]:
    """To be yielded from once `lesson` is trained. It leaves the weights on their levels, so INT8 changes none."""
    if epochs:
        rounding = RoundingLesson(network, lesson, epochs, rate)
        yield rounding
        with torch.no_grad():
            for name, grid in rounding.grids.items():
                weight = lesson.get_parameter(name)
                weight.copy_(_rounded_weight(weight, grid))


class RoundingLesson(Lesson):
    """The examples of another lesson's last epoch, and its loss. Layers that are not the network's stay in float."""

    def __init__(self, network: Network, lesson: Lesson, epochs: int, rate: float) -> None:
        super().__init__()
        self.lesson, self.name, self.rate = lesson, f"{lesson.name}-qat", rate
        self.epochs, self.batch_size, self.max_gradient_norm = epochs, lesson.batch_size, lesson.max_gradient_norm
        self.grids = self._calibrate(network)

    def __len__(self) -> int:
        return len(self.lesson)

    def example(self, index: int, epoch: int, rng: np.random.Generator) -> Any:
        return self.lesson.example(index, self.lesson.epochs - 1, rng)

    def collate(self, examples: list[Any]) -> Any:
        return self.lesson.collate(examples)

    def train(self, mode: bool = True) -> "RoundingLesson":
        super().train(mode)
        for module in self.modules():
            # A convolution that is training may take a faster way than `conv2d`, which is the call intercepted.
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d | nn.Conv2d):
                module.eval()
        return self

    def forward(self, batch: Any) -> dict[str, Tensor]:
        with self.rounding():
            return self.lesson(batch)

    def rounding(self) -> TorchFunctionMode:
        """Within it, the network gives the numbers of INT8."""
        return _Rounding({id(self.lesson.get_parameter(name)): grid for name, grid in self.grids.items()})

    def optimizer(self) -> torch.optim.Optimizer:
        """Each tensor's rate follows its size and fan-in, since no batch norm will now undo a shift that it causes."""
        groups = [
            {"params": [value], "peak": self.rate * (value.square().mean().item() / math.prod(value.shape[1:])) ** 0.5}
            for value in self.parameters()
            if value.requires_grad
        ]
        return torch.optim.Adam(groups, fused=True)

    def schedule(self, optimizer: torch.optim.Optimizer, step: int, steps_per_epoch: int) -> bool:
        done = (step + 0.5) / (self.epochs * steps_per_epoch)
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * min(done / _WARMUP_SHARE, 1) * (1 + math.cos(math.pi * done)) / 2
        return True

    @torch.no_grad()
    def _calibrate(self, network: Network) -> dict[str, Grid]:
        from lightning.fabric.utilities import move_data_to_device  # Slow to import, and prediction has no use for it.

        device, own = next(network.parameters()).device, set(map(id, network.parameters()))
        own -= {id(value) for module in network.unrounded() for value in module.parameters()}
        self.to(device).train()
        watching = _Watching({id(value): name for name, value in self.lesson.named_parameters() if id(value) in own})
        rng = np.random.default_rng(0)
        chosen = rng.permutation(len(self))[:CALIBRATION_EXAMPLES].tolist()
        for start in range(0, len(chosen), self.batch_size):
            batch = self.collate([self.example(index, 0, rng) for index in chosen[start : start + self.batch_size]])
            with watching:
                self.lesson(move_data_to_device(batch, device))
            watching.tensors.clear()
        return {
            layer: Grid.covering(ends for each in layers for ends in watching.ranges[each])
            for layers, _ in sharing_a_scale(watching.sources)
            for layer in layers
        }


class _Watching(TorchFunctionMode):
    """Notes, for each layer that INT8 rounds, the range of its input and the tensors that this is made of."""

    def __init__(self, names: Mapping[int, str]) -> None:
        super().__init__()
        self.names = names
        self.ranges: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self.sources: dict[str, set[object]] = defaultdict(set)
        self.tensors: dict[int, tuple[Tensor, set[object]]] = {}
        """By id. Holding a tensor keeps its id from being used again."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if _is_rounded(func, args) and (name := self.names.get(id(args[1]))):
            self.ranges[name].append((float(args[0].min()), with_headroom(float(args[0].max()))))
            self.sources[name] |= self._sources(args[0])
        elif func.__name__ in _MOVES and (kwargs or {}).get("mode", "nearest").startswith("nearest"):
            sources = set().union(*map(self._sources, _listed(args[0])))
            self.tensors |= {id(output): (output, sources) for output in _listed(result)}
        return result

    def _sources(self, tensor: Tensor) -> set[object]:
        return self.tensors.setdefault(id(tensor), (tensor, {object()}))[1]


class _Rounding(TorchFunctionMode):
    """Once a layer has rounded a tensor, a shortcut sees it rounded too. Gradients pass straight through."""

    def __init__(self, grids: Mapping[int, Grid]) -> None:
        super().__init__()
        self.grids = grids
        self.rounded: dict[int, tuple[Tensor, Tensor]] = {}

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if _is_rounded(func, args) and (grid := self.grids.get(id(args[1]))):
            features, weight, *others = args
            if id(features) not in self.rounded:
                self.rounded[id(features)] = features, _rounded_features(features, grid)
            args = features, weight + (_rounded_weight(weight.detach(), grid) - weight.detach()), *others
        args = [self.rounded[id(each)][1] if id(each) in self.rounded else each for each in args]
        return func(*args, **(kwargs or {}))


def _is_rounded(func: Callable[..., Any], args: Any) -> bool:
    """A linear layer with a bias is exported as `Gemm` if its input is a matrix, and that stays in float."""
    if func is F.conv2d:
        return args[0].shape[1] >= MIN_INPUTS
    return func is F.linear and len(args[1]) >= MIN_INPUTS and (args[0].ndim > 2 or [*args, None][2] is None)


def _rounded_features(features: Tensor, grid: Grid) -> Tensor:
    step = float(grid.step)
    clipped = F.hardtanh(features.float(), -grid.levels_below_zero * step, TOP_LEVEL * step)
    clipped.detach().div_(step).round_().mul_(step)
    return clipped.to(features.dtype)


def _rounded_weight(weight: Tensor, grid: Grid) -> Tensor:
    """The export calibrates anew, and may find an input to go lower; so any that has a sign gets the safe limit."""
    top = SAFE_TOP_WEIGHT if grid.levels_below_zero else TOP_LEVEL
    steps = weight.abs().amax(tuple(range(1, weight.ndim)), keepdim=True).clamp(min=1e-12) / top
    return (weight / steps).round() * steps


def _listed(tensors: Any) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)
