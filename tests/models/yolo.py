"""Inputs that the YOLO tests share. The numbers that the tests pin are from the authors' code, given these."""

import zlib

import numpy as np
import torch

MEMORISING = {"image_size": 64, "batch_size": 5, "nominal_batch_size": 5, "hsv": (0, 0, 0), "flip": 0}
MEMORISING |= {"zoom": 0.05, "translate": 0}
"""What lets a network learn the family tests' nine images in seconds."""

TRUTH = (
    torch.tensor([[2, 0, 1, 1], [1, 0, 0, 0]]),
    torch.tensor(
        [
            [[8.3, 10.1, 60.2, 50.7], [9.1, 12.3, 61.9, 47.2], [0.2, 119.3, 5.1, 127.8], [3.3, 2.1, 126.2, 121.4]],
            [[100.4, 30.9, 127.1, 95.6], [0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]],
        ]
    ),
)
"""At 128 px: two boxes that share cells, one in a corner and one that fills the picture; then one and padding."""


def _normal(name, shape):
    return torch.from_numpy(np.random.RandomState(zlib.crc32(name.encode())).randn(*shape)).float()


def pixels(height, width):
    return (_normal("pixels", (2, height, width, 3)) * 60 + 128).clamp(0, 255).byte()


def worked_logits(strides):
    return _normal("logits", (2, sum(3 * (128 // stride) ** 2 for stride in strides), 8))


def seeded_tensor(name, shape):
    """It depends on its name alone, and keeps the signal's size through a deep network."""
    noise = _normal(name, shape)
    if len(shape) > 1:
        return noise * 1.5 / noise[0].numel() ** 0.5
    return noise * 0.1 + name.endswith(("weight", "running_var", "gamma"))


def seeded(network):
    for name, value in network.state_dict().items():
        if value.is_floating_point() and not any(part in name for part in ("anchor", "recall", "dfl")):
            value.copy_(seeded_tensor(name, value.shape))
    return network


def summary(boxes, scores):
    """Two numbers that depend on every output and on their order."""
    return [(each * _normal("summary", each.shape)).sum().item() for each in (boxes, scores)]
