"""Filling layers from a checkpoint's tensors."""

from collections.abc import Iterator
from pathlib import Path

from torch import Tensor, nn

from trapline.models.yolo.upstream import Conv
from trapline.progress import say


def fill(module: nn.Module, name: str, weights: dict[str, Tensor]) -> tuple[int, bool]:
    """Load each block that `weights` holds in its shape, under `name`. Gives their parameters, and if that is all."""
    loaded = 0
    for path, block in _blocks(module, name):
        wanted = block.state_dict()
        given = {key: weights[f"{path}.{key}"] for key in wanted if f"{path}.{key}" in weights}
        if all(key in given and given[key].shape == value.shape for key, value in wanted.items()):
            block.load_state_dict(given)
            loaded += _parameters(block)
    return loaded, loaded == _parameters(module)


def say_share(loaded: int, network: nn.Module, path: Path) -> None:
    say(f"{loaded / _parameters(network):.0%} of the weights come from {path.name}")


def _parameters(module: nn.Module) -> int:
    return sum(value.numel() for value in module.parameters())


def _blocks(module: nn.Module, name: str) -> Iterator[tuple[str, nn.Module]]:
    """The parts that transfer whole: a convolution's statistics mean nothing beside another's weights."""
    if isinstance(module, Conv) or list(module.parameters(recurse=False)):
        yield name, module
    else:
        for child_name, child in module.named_children():
            yield from _blocks(child, f"{name}.{child_name}")
