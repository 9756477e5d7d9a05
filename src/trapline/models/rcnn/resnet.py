"""The backbone: any ResNet of timm, under the names that torchvision gives its layers."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from trapline.errors import TraplineError
from trapline.models.pretrained import timm_weights
from trapline.models.rcnn.arm import RcnnArm
from trapline.models.rcnn.deformable import DeformableConv

_STAGES = (("conv1", "bn1", "act1", "maxpool"), ("layer1",), ("layer2",), ("layer3",), ("layer4",))
_DEFORMED = 3


class ResNet(nn.Module):
    """Gives the maps at strides 4, 8, 16 and 32."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, arm: RcnnArm) -> None:
        super().__init__()
        self.name, whole = arm.backbone, _created(arm.backbone)
        self.channels: list[int] = [stage["num_chs"] for stage in whole.feature_info[1:]]
        for number, names in enumerate(_STAGES):
            for name in names:
                self.add_module(name, whole.get_submodule(name).requires_grad_(number >= arm.frozen_stages))
        for name, key in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(name, torch.tensor(whole.pretrained_cfg[key]) * 255, persistent=False)
        # A few large pictures a batch would only spoil pretrained statistics.
        for norm in self._norms() if arm.pretrained else ():
            norm.requires_grad_(False)
        if arm.deformable:
            self._deform(self.get_submodule("layer4"))
        self.to(memory_format=torch.channels_last)

    def normalised(self, pixels: Tensor) -> Tensor:
        return ((pixels - self.mean) / self.deviation).permute(0, 3, 1, 2)

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = []
        for names in _STAGES:
            for name in names:
                images = self.get_submodule(name)(images)
            maps.append(images)
        return maps[1:]

    def train(self, mode: bool = True) -> "ResNet":
        super().train(mode)
        for norm in self._norms():
            norm.train(mode and norm.weight.requires_grad)
        return self

    def load_pretrained(self, source: bool | str) -> None:
        path, own = timm_weights(self.name, source), self.state_dict()
        wanted = [name for name in own if ".offsets." not in name and not name.endswith("num_batches_tracked")]
        try:
            weights = timm.models.load_state_dict(str(path))
            self.load_state_dict(own | {name: weights[name] for name in wanted})
        except Exception as error:  # What a reader raises on a foreign file depends on its first bytes.
            raise TraplineError(f"{path} does not hold the weights of {self.name}. Name another file.") from error

    def _norms(self) -> list[nn.BatchNorm2d]:
        return [module for module in self.modules() if isinstance(module, nn.BatchNorm2d)]

    @staticmethod
    def _deform(stage: nn.Module) -> None:
        spatial = [
            (name, module)
            for name, module in stage.named_modules()
            if isinstance(module, nn.Conv2d) and module.kernel_size == (3, 3) and "downsample" not in name
        ]
        for name, plain in spatial[-_DEFORMED:]:
            stage.set_submodule(name, DeformableConv(plain))


def _created(name: str) -> Any:
    try:
        model = timm.create_model(name, num_classes=0) if timm.is_model(name) else None
    except RuntimeError:  # Of a tag that timm doesn't know.
        model = None
    if not isinstance(model, timm.models.ResNet):
        raise TraplineError(
            f"params.yaml: '{name}' is not one of timm's ResNets. Set the arm's backbone to one, such as resnet50."
        )
    return model
