"""Grad-CAM (Selvaraju et al. 2017) and feature maps of a network's frame graph."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch

from trapline.data.boxes import to_px
from trapline.data.detections import Found
from trapline.data.preprocessing import View, letterbox
from trapline.errors import TraplineError
from trapline.models.network import Network, Window

Outputs = list[tuple[str, torch.Tensor]]


@dataclass(frozen=True)
class Heat:
    values: np.ndarray
    """From 0 to 1, over the picture without its padding, at the scale of the network's input."""
    layer: str


def find_layer(network: Network, name: str) -> str:
    """A submodule from its full name, its caption, or the last part of a name beside the audit layer, such as 21."""
    parent, dot, _ = network.audit_layer.rpartition(".")
    beside = {child: f"{parent}{dot}{child}" for child, _ in network.get_submodule(parent).named_children()}
    known = beside | network.named_layers() | {path: path for path, _ in network.named_modules() if path}
    if name not in known:
        choices = difflib.get_close_matches(name, known) or list(beside.values())
        raise TraplineError(
            f"params.yaml: audit.layer is '{name}', but the model has no such layer. Try: {', '.join(choices)}. "
            "Arms of different families each need their own: audit.layer: {ARM: LAYER}."
        )
    return known[name]


def grad_cam(network: Network, picture: np.ndarray, found: Found, layer: str | None = None) -> list[Heat | None]:
    """A map for each box of `found`, or None where nothing in the layer speaks for it.

    With no layer named, each box has the last one that it depends on, since a neck's last layer feeds one head only.
    """
    layers = [layer or network.audit_layer_for(int(candidate)) for candidate in found.candidate]
    if not layers:
        return []
    view = letterbox(picture, network.inputs.frame_hw)
    maps = []
    with torch.enable_grad(), _recording(network, set(layers)) as outputs:
        passes = network.audit_passes(_batch(network, view), found.candidate.tolist())
        for (scores, window), species, name in zip(passes, found.probabilities.argmax(axis=1), layers, strict=True):
            if not (own := [output for output in outputs if output[0] == name]):
                raise TraplineError(
                    f"params.yaml: audit.layer '{name}' gives no feature map (N × C × H × W) of the whole frame. "
                    f"Name another, such as '{network.audit_layer}'."
                )
            maps.append(_heat(scores[species if len(scores) > 1 else 0], own, view, window))
    return maps


def feature_maps(network: Network, picture: np.ndarray) -> dict[str, Heat]:
    """The mean size of the activations of each of the family's named layers, by caption."""
    layers = network.named_layers()
    if not layers:
        return {}
    view = letterbox(picture, network.inputs.frame_hw)
    with torch.no_grad(), _recording(network, layers.values()) as outputs:
        network.graphs()["frame"](_batch(network, view))
    sizes = {name: _over_picture(output[0].abs().mean(dim=0), view) for name, output in outputs}
    return {
        caption: Heat((sizes[name] - sizes[name].min()) / max(np.ptp(sizes[name]), 1e-12), name)
        for caption, name in layers.items()
        if name in sizes
    }


def _heat(score: torch.Tensor, outputs: Outputs, view: View, window: Window) -> Heat | None:
    if not score.requires_grad:
        return None
    # A head shared between the levels of a pyramid runs once for each, and a box comes from one of them.
    for name, output in reversed(outputs):
        (gradient,) = torch.autograd.grad(score, output, retain_graph=True, allow_unused=True)
        if gradient is not None and gradient.any():
            weights = gradient[0].mean(dim=(1, 2), keepdim=True)
            values = _over_picture((weights * output[0]).sum(dim=0).relu(), view, window)
            return Heat(values / values.max(), name) if values.max() > 0 else None
    return None


@contextmanager
def _recording(network: Network, layers: Iterable[str]) -> Iterator[Outputs]:
    """The feature maps of some layers, in the order that they are computed. Frozen layers get gradients too."""
    outputs: Outputs = []

    def record(name: str, _module: Any, _inputs: Any, output: Any) -> torch.Tensor | None:
        if not isinstance(output, torch.Tensor) or output.ndim != 4 or not output.is_floating_point():
            return None
        kept = output if output.requires_grad else output.detach().clone().requires_grad_()
        outputs.append((name, kept))
        return kept.clone()  # The next layer may work in place.

    with ExitStack() as hooks:
        for name in layers:
            hooks.enter_context(network.get_submodule(name).register_forward_hook(partial(record, name)))
        yield outputs


def _batch(network: Network, view: View) -> torch.Tensor:
    return torch.from_numpy(view.pixels[None]).to(next(network.parameters()).device)


def _over_picture(cells: torch.Tensor, view: View, window: Window = (0, 0, 1, 1)) -> np.ndarray:
    height, width = view.pixels.shape[:2]
    x1, y1, x2, y2 = to_px(np.array(window), view.pixels).round().astype(int).tolist()
    part = cv2.resize(cells.detach().float().cpu().numpy(), (x2 - x1, y2 - y1), interpolation=cv2.INTER_LINEAR)
    values = cv2.warpAffine(part, np.array([[1.0, 0, x1], [0, 1, y1]]), (width, height), flags=cv2.INTER_NEAREST)
    left, top, right, bottom = view.picture_xyxy_px.astype(int)
    return values[top:bottom, left:right]
