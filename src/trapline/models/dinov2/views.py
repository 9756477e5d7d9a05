"""The frames and crops that the heads learn from, as features on disk."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from trapline.data.boxes import area, cxcywh_to_xyxy, iou, mirrored, xyxy_to_cxcywh
from trapline.data.preprocessing import View, crop
from trapline.files import digest
from trapline.models.dinov2.backbone import FrozenBackbone
from trapline.models.manifest import Crops
from trapline.models.network import Example

BACKGROUND = -1
_CLEAR, _ON_IT = 0.01, 0.3
"""The overlaps below which a box shows background, and above which it shows the animal."""


@dataclass(frozen=True)
class Target:
    """What a view shows."""

    example: Example
    xyxy_norm: np.ndarray
    """Shares of the view."""
    box: int = BACKGROUND
    """For a crop: which of the example's boxes it is about."""
    predicted: bool = False
    """For a crop: whether the frame head chose it."""
    mirrored: bool = False


@dataclass
class FeatureFile:
    """Features of many views, read one at a time so that memory does not grow with the data."""

    path: Path
    targets: list[Target] = field(default_factory=list)
    shape: tuple[int, ...] = ()

    def fill(self, backbone: FrozenBackbone, view: str, views: Iterable[tuple[np.ndarray, Target]]) -> None:
        device, views = backbone.mean.device, iter(views)
        with self.path.open("wb") as stream:
            while batch := list(islice(views, 32 if device.type == "cuda" else 2)):
                pixels, targets = zip(*batch, strict=True)
                features = backbone(torch.from_numpy(np.stack(pixels)).to(device), view).half().cpu().numpy()
                stream.write(features.tobytes())
                self.targets += targets
                self.shape = features.shape[1:]

    def read(self, index: int) -> torch.Tensor:
        count = int(np.prod(self.shape))
        return torch.from_numpy(np.fromfile(self.path, np.float16, count, offset=2 * count * index)).view(self.shape)


def loosened(xyxy_norm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    centre, size = np.split(xyxy_to_cxcywh(xyxy_norm), 2)
    return cxcywh_to_xyxy(np.append(centre + size * rng.normal(0, 0.1, 2), size * np.exp(rng.normal(0, 0.18, 2))))


def loosened_crops(
    picture: np.ndarray, example: Example, crops: Crops, per_box: int, seed: int
) -> Iterator[tuple[np.ndarray, Target]]:
    """Crops as loose as the frame head's boxes, the same at every run so that the store has their features."""
    rng = np.random.default_rng(int(digest(seed, example.xyxy_norm.tobytes()), 16))
    for box, xyxy_norm in enumerate(example.xyxy_norm):
        for copy in range(1 if example.augmented else per_box):
            view = crop(picture, loosened(xyxy_norm, rng), crops.size, crops.context)
            yield _labelled(view, example, box, mirror=copy % 2 == 1)


def on_background(candidates: np.ndarray, example: Example) -> np.ndarray:
    """Which boxes have an area and touch none of the example's animals."""
    return (area(candidates) > 0) & (iou(candidates[:, None], example.xyxy_norm).sum(axis=1) < _CLEAR)


def predicted_crops(
    picture: np.ndarray, example: Example, candidates: np.ndarray, crops: Crops
) -> Iterator[tuple[np.ndarray, Target]]:
    """Of the frame head's boxes, best first: the first on each animal, and the first that touches none."""
    candidates = candidates[area(candidates) > 0]
    overlaps = iou(candidates[:, None], example.xyxy_norm)
    kinds = {BACKGROUND: on_background(candidates, example)}
    kinds |= {box: (each > _ON_IT) & (each == overlaps.max(axis=1)) for box, each in enumerate(overlaps.T)}
    for box, is_of_it in kinds.items():
        for xyxy_norm in candidates[is_of_it][:1]:
            pixels, target = _labelled(crop(picture, xyxy_norm, crops.size, crops.context), example, box, False)
            yield pixels, replace(target, predicted=True)


def _labelled(view: View, example: Example, box: int, mirror: bool) -> tuple[np.ndarray, Target]:
    pixels, xyxy_norm = view.pixels, view.from_picture(example.xyxy_norm[[] if box == BACKGROUND else [box]])
    if mirror:
        pixels, xyxy_norm = pixels[:, ::-1], mirrored(xyxy_norm)
    return pixels, Target(example, xyxy_norm, box, mirrored=mirror)
