"""Which layer is which. GAM and P2 shift Ultralytics' numbers, so each layer also has a role that stays."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["down", "stage", "gam", "sppf", "up", "join", "fuse", "head"]


@dataclass(frozen=True)
class Layer:
    role: str
    kind: Kind
    level: int
    """Its output has a stride of 2 to this power."""
    sources: tuple[str, ...] = ()
    """The roles that feed it; by default the layer before."""


BACKBONE_LAYERS = 9


def head_levels(p2: bool) -> range:
    return range(2 if p2 else 3, 6)


def layout(gam: bool, p2: bool) -> list[Layer]:
    """The layers in order, as in Ultralytics' `yolov8.yaml` and `yolov8-p2.yaml`, with GAM before SPPF."""
    layers = [Layer("down1", "down", 1)]
    for level in range(2, 6):
        layers += [Layer(f"down{level}", "down", level), Layer(f"stage{level}", "stage", level)]
    if gam:
        layers.append(Layer("gam", "gam", 5))
    layers.append(Layer("top_down5", "sppf", 5))
    finest, *coarser = levels = head_levels(p2)
    for level in reversed(levels[:-1]):
        layers += [
            Layer(f"up{level}", "up", level),
            Layer(f"top_down_join{level}", "join", level, (f"up{level}", f"stage{level}")),
            Layer(f"top_down{level}", "fuse", level),
        ]
    for level in coarser:
        layers += [
            Layer(f"neck_down{level}", "down", level),
            Layer(f"bottom_up_join{level}", "join", level, (f"neck_down{level}", f"top_down{level}")),
            Layer(f"bottom_up{level}", "fuse", level),
        ]
    return [*layers, Layer("head", "head", 5, (f"top_down{finest}", *(f"bottom_up{level}" for level in coarser)))]
