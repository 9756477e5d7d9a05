"""A YOLO as its authors describe one: a list of numbered layers, each fed by earlier ones."""

from dataclasses import dataclass, field
from itertools import takewhile

import torch
from torch import Tensor, nn

from trapline.errors import TraplineError
from trapline.models.fast_convolutions import use_fast_convolutions
from trapline.models.yolo.body import Body
from trapline.models.yolo.recipe import STRIDE, YoloArm
from trapline.models.yolo.upstream import Concat, Conv, initialize_weights

IMAGE = "image"
_PROBE_SIDE = 128


@dataclass
class Wiring:
    """Layers in the order that they run. A layer's name is its number in the published network."""

    modules: dict[str, nn.Module] = field(default_factory=dict)
    sources: dict[str, str | list[str]] = field(default_factory=dict)
    channels: dict[str, int] = field(default_factory=lambda: {IMAGE: 3})
    prefix: str = ""
    """Layers added under a prefix are counted apart, so the published ones keep their numbers."""
    stages: list[str] = field(default_factory=list)
    """The first layers, whose place a timm model takes as far as its strides go."""
    backbone: list[str] = field(default_factory=list)

    def next_name(self) -> str:
        return f"{self.prefix}{sum(name.rstrip('0123456789') == self.prefix for name in self.modules)}"

    def add(self, module: nn.Module, source: str | list[str], channels: int = 0) -> str:
        name = self.next_name()
        self.modules[name], self.sources[name], self.channels[name] = module, source, channels
        return name

    def conv(self, source: str, channels: int, kernel: int = 1, stride: int = 1) -> str:
        return self.add(Conv(self.channels[source], channels, kernel, stride), source, channels)

    def up(self, source: str) -> str:
        return self.add(nn.Upsample(scale_factor=2), source, self.channels[source])

    def join(self, *sources: str) -> str:
        return self.add(Concat(), list(sources), sum(self.channels[source] for source in sources))


class Wired(Body):
    """Its children are named by number, and the last is the head, which a family's `forward` applies to `levels`.

    A timm backbone reaches the layers that the neck reads through 1×1 convolutions, so the neck keeps its shapes.
    """

    def __init__(self, arm: YoloArm, wiring: Wiring, outputs: list[str]) -> None:
        super().__init__(arm)
        self.outputs, self.backbone_names, self.head_name = outputs, wiring.backbone, wiring.next_name()
        self.sources = dict(wiring.sources)
        for name, module in wiring.modules.items():
            self.add_module(name, module)
        shapes = self._shapes()
        self.channels = [shapes[name][0] for name in outputs]
        self.strides = [shapes[name][1] for name in outputs]
        coarsest = max(stride for _, stride in shapes.values())
        if any(side % coarsest for side in arm.frame_hw) or arm.image_size < 2 * coarsest:
            raise TraplineError(
                f"params.yaml: this network has a stride of {coarsest}, which does not fit a frame of "
                f"{arm.frame_hw[0]}×{arm.frame_hw[1]}. Set 'image_size' to a multiple of {4 * coarsest}, or to one of "
                f"{coarsest} from {2 * coarsest} on with 'rectangular' false."
            )
        if self.timm:
            self._tap(self.timm.channels, wiring.stages, shapes)
        self._last_reader = {source: name for name in self.sources for source in self._read_by(name)}

    @property
    def head(self) -> nn.Module:
        return self.get_submodule(self.head_name)

    def finish(self, head: nn.Module) -> None:
        self.add_module(self.head_name, head)
        for child in self.children():
            if child is not self.timm:
                initialize_weights(child)
        use_fast_convolutions(self)

    def own_backbone(self) -> nn.Module:
        return nn.ModuleList(self.get_submodule(name) for name in self.backbone_names)

    def levels(self, pixels: Tensor) -> list[Tensor]:
        """The feature maps that the head reads."""
        maps = {IMAGE: self.image(pixels)}
        if self.timm:
            maps = {f"timm{level}": features for level, features in self.timm(maps[IMAGE]).items()}
        for name in self.sources:
            maps[name] = self._run(name, maps)
            maps = {
                key: each for key, each in maps.items() if self._last_reader.get(key) != name or key in self.outputs
            }
        return [maps[name] for name in self.outputs]

    def _run(self, name: str, maps: dict[str, Tensor]) -> Tensor:
        source = self.sources[name]
        return self.get_submodule(name)(maps[source] if isinstance(source, str) else [maps[each] for each in source])

    def _read_by(self, name: str) -> list[str]:
        source = self.sources[name]
        return [source] if isinstance(source, str) else source

    @torch.no_grad()
    def _shapes(self) -> dict[str, tuple[int, int]]:
        """The channels and the stride of each layer that gives a feature map."""
        maps = {IMAGE: torch.zeros(1, 3, _PROBE_SIDE, _PROBE_SIDE)}
        for name in self.sources:
            self.get_submodule(name).eval()
            maps[name] = self._run(name, maps)
            self.get_submodule(name).train()
        return {
            name: (each.shape[1], _PROBE_SIDE // each.shape[2]) for name, each in maps.items() if torch.is_tensor(each)
        }

    def _tap(self, timm_channels: dict[int, int], stages: list[str], shapes: dict[str, tuple[int, int]]) -> None:
        stages = list(takewhile(lambda name: shapes.get(name, (0, 0))[1] <= STRIDE, stages))
        read = {source for name in self.sources if name not in stages for source in self._read_by(name)}
        taps = {name: shapes.get(name, (0, 0)) for name in (IMAGE, *stages) if name in read or name in self.outputs}
        if not all(4 <= stride <= STRIDE for _, stride in taps.values()):
            raise TraplineError(
                "params.yaml: a timm backbone can't feed this network, whose later layers read more than feature maps "
                "at strides 4 to 32. Set 'backbone' and 'preset' to null."
            )
        for name in stages:
            if name in taps:
                channels, stride = taps[name]
                level = stride.bit_length() - 1
                self.add_module(name, Conv(timm_channels[level], channels))
                self.sources[name] = f"timm{level}"
            else:
                del self.sources[name]
                delattr(self, name)
