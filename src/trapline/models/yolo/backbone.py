"""A timm model in the place of a YOLO's own backbone."""

import logging
from typing import Any

import timm
import torch
from torch import Tensor, nn

from trapline.errors import TraplineError
from trapline.models.pretrained import timm_weights
from trapline.models.yolo.checkpoints import UNREADABLE


class _HardSwish(nn.Module):
    """As two operators, since TensorRT 8.5 lacks the one."""

    def forward(self, features: Tensor) -> Tensor:
        return features * nn.functional.hardsigmoid(features)


class TimmBackbone(nn.Module):
    """A timm model's last feature map at each stride, by level."""

    features: Any
    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str) -> None:
        super().__init__()
        unfit = TraplineError(
            f"params.yaml: the backbone '{name}' is not a convolutional timm model with feature maps at strides 4, 8, "
            "16 and 32. Name one, such as resnet18.a1_in1k."
        )
        if not timm.is_model(name):
            raise unfit
        try:
            features: Any = timm.create_model(name, features_only=True)
        except RuntimeError as error:
            raise unfit from error
        self.name, self.features = name, features
        self.levels = [stride.bit_length() - 1 for stride in self.features.feature_info.reduction()]
        if not {2, 3, 4, 5} <= set(self.levels) or getattr(self.features, "output_fmt", "NCHW") != "NCHW":
            raise unfit
        for path, module in list(self.features.named_modules()):
            if isinstance(module, nn.Hardswish):
                self.features.set_submodule(path, _HardSwish())
        self.channels = dict(zip(self.levels, self.features.feature_info.channels(), strict=True))
        for buffer, key in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(buffer, torch.tensor(self.features.pretrained_cfg[key])[:, None, None], False)

    def forward(self, image: Tensor) -> dict[int, Tensor]:
        return dict(zip(self.levels, self.features((image - self.mean) / self.deviation), strict=True))

    def load_pretrained(self, source: bool | str) -> None:
        name = self.name
        path = timm_weights(name, source)
        unfit = TraplineError(f"{path} does not hold the weights of {name}. Name another file.")
        logging.getLogger("timm").setLevel(logging.ERROR)  # It warns that the classifier's weights go unused.
        try:
            trained = timm.create_model(name, True, features_only=True, pretrained_cfg_overlay={"file": str(path)})
            found = timm.models.load_state_dict(str(path)).values()
        except UNREADABLE as error:
            raise unfit from error
        # timm passes over what a file lacks when it builds a feature extractor.
        last = [value for value in trained.parameters() if value.ndim > 1][-1]
        if not any(torch.equal(last, value.to(last.dtype)) for value in found):
            raise unfit
        self.features.load_state_dict(trained.state_dict())
