"""Pretrained weights: fetching them, reading them without running their code, and placing them by role."""

import logging
import pickle
from collections.abc import Iterator
from http.client import HTTPException
from pathlib import Path
from typing import Any

import safetensors.torch
import timm
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from trapline.errors import TraplineError
from trapline.models.pretrained import timm_weights
from trapline.models.yolov8.arm import Yolov8Arm
from trapline.models.yolov8.layers import Layers
from trapline.models.yolov8.layout import BACKBONE_LAYERS, head_levels, layout
from trapline.models.yolov8.upstream import Conv
from trapline.progress import say

RELEASE = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
_UNREADABLE = (pickle.UnpicklingError, SafetensorError, RuntimeError, ValueError, EOFError, KeyError, OSError)


def load_backbone(layers: Layers, name: str, source: bool | str) -> None:
    path = timm_weights(name, source)
    unfit = TraplineError(f"{path} does not hold the weights of {name}. Name another file.")
    logging.getLogger("timm").setLevel(logging.ERROR)  # It warns that the classifier's weights go unused.
    try:
        trained = timm.create_model(name, True, features_only=True, pretrained_cfg_overlay={"file": str(path)})
        found = timm.models.load_state_dict(str(path)).values()
    except _UNREADABLE as error:
        raise unfit from error
    # timm passes over what a file lacks when it builds a feature extractor.
    last = [value for value in trained.parameters() if value.ndim > 1][-1]
    if not any(torch.equal(last, value.to(last.dtype)) for value in found):
        raise unfit
    layers.get_submodule("timm.features").load_state_dict(trained.state_dict())


def load_yolo(layers: Layers, arm: Yolov8Arm, source: bool | str) -> None:
    """Fill each block that has the same role and shape in a YOLOv8, with or without GAM and P2."""
    path = Path(source).expanduser() if isinstance(source, str) else _download(f"yolov8{arm.scale}.pt")
    weights = _read(path)
    unfit = TraplineError(
        f"{path} does not hold the weights of a YOLOv8{arm.scale} detector. Name another file or scale."
    )
    switches = [(gam, p2) for gam in (False, True) for p2 in (False, True)]
    found = [each for each in switches if f"model.{len(layout(*each)) - 1}.cv2.0.2.bias" in weights]
    if not found:
        raise unfit
    loaded = 0
    for own, other in _counterparts(arm, *found[0]):
        for name, block in _blocks(layers.get_submodule(own), f"model.{other}"):
            wanted = block.state_dict()
            given = {key: weights[f"{name}.{key}"] for key in wanted if f"{name}.{key}" in weights}
            if all(key in given and given[key].shape == value.shape for key, value in wanted.items()):
                block.load_state_dict(given)
                loaded += sum(value.numel() for value in block.parameters())
            elif own.isdigit() and int(own) < BACKBONE_LAYERS:
                raise unfit
    say(f"{loaded / sum(value.numel() for value in layers.parameters()):.0%} of the weights come from {path.name}")


def _counterparts(arm: Yolov8Arm, gam: bool, p2: bool) -> Iterator[tuple[str, str]]:
    """The path of each layer and head branch in the arm, and of the same one in a network with these switches."""
    own, other = ([layer.role for layer in layout(*each)] for each in ((arm.gam, arm.p2), (gam, p2)))
    yield from ((str(number), str(other.index(role))) for number, role in enumerate(own[:-1]) if role in other)
    own_levels, other_levels = head_levels(arm.p2), head_levels(p2)
    for level in set(own_levels) & set(other_levels):
        for branch in ("cv2", "cv3"):
            yield (
                f"{len(own) - 1}.{branch}.{own_levels.index(level)}",
                f"{len(other) - 1}.{branch}.{other_levels.index(level)}",
            )


def _blocks(module: nn.Module, name: str) -> Iterator[tuple[str, nn.Module]]:
    """The parts that transfer whole: a convolution's statistics mean nothing beside another's weights."""
    if isinstance(module, Conv) or list(module.parameters(recurse=False)):
        yield name, module
    else:
        for child_name, child in module.named_children():
            yield from _blocks(child, f"{name}.{child_name}")


def _download(name: str) -> Path:
    path = Path(torch.hub.get_dir()) / "checkpoints" / name
    if not path.is_file():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(f"{RELEASE}/{name}", str(path))
        except (OSError, HTTPException) as error:
            raise TraplineError(
                f"The weights {name} could not be downloaded ({error}). Check the connection, or fetch "
                f"{RELEASE}/{name} elsewhere and run with --set train.pretrained=PATH, or start from random with "
                "--set train.pretrained=false."
            ) from error
    return path


class _Inert:
    """Stands in for every class and function that a checkpoint names, so that loading it runs none of them."""

    def __init__(self, *_: Any) -> None: ...

    def __setstate__(self, state: Any) -> None:
        self.state = state if isinstance(state, dict) else {}


def _read(path: Path) -> dict[str, Tensor]:
    """An Ultralytics checkpoint, which is a pickled network, or plain tensors by name."""
    if not path.is_file():
        raise TraplineError(f"{path} is not a file. Set 'pretrained' to true, false or a file of weights.")
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        with torch.serialization.safe_globals([(_Inert, name) for name in names]):
            saved = torch.load(path, map_location="cpu", weights_only=True)
    except _UNREADABLE as error:
        raise TraplineError(
            f"{path} is damaged, or is not a .pt or .safetensors file of weights. Delete it and fetch it again."
        ) from error
    if isinstance(saved, dict):
        saved = saved.get("ema") or saved.get("model") or saved
    return dict(_tensors(saved, ""))


def _tensors(saved: Any, name: str) -> Iterator[tuple[str, Tensor]]:
    if isinstance(saved, Tensor):
        yield name[1:], saved
    elif isinstance(saved, dict):
        for key, value in saved.items():
            yield from _tensors(value, f"{name}.{key}")
    else:
        for part in ("_parameters", "_buffers", "_modules") if hasattr(saved, "state") else ():
            yield from _tensors(saved.state.get(part), name)
