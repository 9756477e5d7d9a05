"""The frozen transformer, whose features are computed once and kept in the store."""

from functools import cached_property
from typing import Any

import numpy as np
import timm
import torch
import torch.nn.functional as F
from timm.models.vision_transformer import checkpoint_filter_fn
from torch import nn

from trapline.errors import TraplineError
from trapline.files import digest
from trapline.hardware import has_fast_bfloat16
from trapline.models.dinov2.arm import PATCH, Dinov2Arm
from trapline.models.pretrained import timm_weights
from trapline.store import Store


class FrozenBackbone(nn.Module):
    """Gives N × (1 + patches) × features: the class token, then the patches row by row."""

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, arm: Dinov2Arm) -> None:
        super().__init__()
        self.name = arm.backbone
        self.vit = _transformer(arm.backbone, arm.crop_blocks).requires_grad_(False)
        self.width: int = self.vit.embed_dim
        self.blocks = {"frame": arm.frame_blocks, "crop": arm.crop_blocks}
        self.grids = {"frame": (arm.frame_hw[0] // PATCH, arm.frame_hw[1] // PATCH), "crop": (arm.crop // PATCH,) * 2}
        self.store: Store | None = None
        for name, key in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(name, torch.tensor(self.vit.pretrained_cfg[key]) * 255, persistent=False)
        self._place_tokens()

    def load_pretrained(self, source: bool | str) -> None:
        path = timm_weights(self.name, source)
        try:
            weights = checkpoint_filter_fn(timm.models.load_state_dict(str(path)), self.vit)
            self.vit.load_state_dict({name: weights[name] for name in self.vit.state_dict()})
        except Exception as error:  # What a reader raises on a foreign file depends on its first bytes.
            raise TraplineError(f"{path} does not hold the weights of {self.name}. Name another file.") from error
        self._place_tokens()

    def _place_tokens(self) -> None:
        """Resample the position embedding once for each input size, so that no graph has to."""
        for view, grid in self.grids.items():
            blank = self.vit.pos_embed.new_zeros(1, *grid, self.width)
            self.register_buffer(f"{view}_start", self.vit._pos_embed(blank))

    def forward(self, pixels: torch.Tensor, view: str) -> torch.Tensor:
        if self.store is None:
            return self._encode(pixels, view)
        reduced = has_fast_bfloat16(pixels.device)
        recipe = self._weights_hash, self.blocks[view], pixels.shape[1:], reduced
        keys = [digest("dinov2 features 1", recipe, one.tobytes()) for one in pixels.cpu().numpy()]
        stored = [self.store.get(key) for key in keys]
        if missing := [index for index, data in enumerate(stored) if data is None]:
            with torch.autocast(pixels.device.type, torch.bfloat16, enabled=reduced):
                computed = self._encode(pixels[missing], view).half().cpu().numpy()
            for index, features in zip(missing, computed, strict=True):
                stored[index] = data = features.tobytes()
                self.store.put(keys[index], data)
        # Fresh features are rounded like stored ones, so that results don't depend on what the store held.
        halves = np.stack([np.frombuffer(data, np.float16) for data in stored if data])
        return torch.from_numpy(halves).to(pixels.device).float().view(len(pixels), -1, self.width)

    @torch.no_grad()
    def _encode(self, pixels: torch.Tensor, view: str) -> torch.Tensor:
        prefix = self.vit.num_prefix_tokens
        patches = self.vit.patch_embed.proj(((pixels - self.mean) / self.deviation).permute(0, 3, 1, 2))
        tokens = F.pad(patches.flatten(2).transpose(1, 2), (0, 0, prefix, 0)) + self.get_buffer(f"{view}_start")
        for block in self.vit.blocks[: self.blocks[view]]:
            tokens = block(tokens)
        return self.vit.norm(torch.cat([tokens[:, :1], tokens[:, prefix:]], dim=1))

    @cached_property
    def _weights_hash(self) -> str:
        return digest(*(tensor.cpu().numpy().tobytes() for tensor in self.vit.state_dict().values()))


def _transformer(name: str, blocks: int) -> Any:
    if not timm.is_model(name) or "dinov2" not in name:
        raise TraplineError(f"params.yaml: '{name}' is not one of timm's DINOv2 models. Correct the arm's backbone.")
    return timm.create_model(name, depth=blocks, dynamic_img_size=True)
