"""What the heads read a grid of patch features through."""

import torch
from torch import nn

from trapline.models.box_head import Neighbours


class Trunk(nn.Module):
    """From N × cells × features to a narrow N × width × rows × columns grid in which cells know their neighbours."""

    def __init__(self, features: int, width: int, grid_hw: tuple[int, int], dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.grid_hw = grid_hw
        self.reduce = nn.Sequential(nn.Linear(features, width), nn.GELU())
        self.blocks = nn.Sequential(*(Neighbours(width, dilation) for dilation in dilations))

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        return self.blocks(self.reduce(patches).reshape(patches.shape[0], *self.grid_hw, -1).permute(0, 3, 1, 2))
