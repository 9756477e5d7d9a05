"""What a teacher makes of each training box."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from trapline.models.box_head import cell_centres
from trapline.models.dinov2.network import Dinov2Network
from trapline.models.dinov2.views import Target, loosened_crops
from trapline.models.network import TrainingSet
from trapline.progress import progress

SIDE = 16
COMPONENTS = 64
_MIDDLE = 0.22
"""In box sides: the spread of the patches that are taken to show the animal."""


@dataclass(frozen=True)
class Hints:
    """A row for each box of the examples, in their order."""

    silhouettes: np.ndarray
    """`SIDE` × `SIDE` over the box: 1 on the animal, 0 on the ground around it."""
    descriptions: np.ndarray | None = None
    """The leading principal components of the teacher's description."""
    species: np.ndarray | None = None


def hints(data: TrainingSet) -> Hints:
    """Without a `dinov2` teacher, every animal is taken to be an ellipse."""
    boxes = sum(len(example.xyxy_norm) for example in data.examples)
    if isinstance(data.teacher, Dinov2Network):
        return _taught(data.teacher, data, boxes)
    radii = (cell_centres(SIDE, SIDE) - 0.5).norm(dim=1).view(SIDE, SIDE).numpy()
    return Hints(np.broadcast_to(np.clip((0.6 - radii) * 8, 0, 1), (boxes, SIDE, SIDE)))


@torch.no_grad()
def _taught(teacher: Dinov2Network, data: TrainingSet, boxes: int) -> Hints:
    """From the very crops that the teacher was trained on, whose features the store holds."""
    graph, device = teacher.crop_graph().eval(), teacher.species.weight.device
    likeness, descriptions = np.zeros((boxes, SIDE, SIDE), np.float32), torch.zeros(boxes, graph.species.in_features)
    counts, first = torch.zeros(boxes, 1), 0
    for example in progress([each for each in data.examples if len(each.xyxy_norm)], "Asking the teacher"):
        picture = data.pictures.read(example.file)
        for pixels, target in loosened_crops(picture, example, teacher.crops, teacher.arm.crops_per_box, data.seed):
            features, row = (
                teacher.backbone(torch.from_numpy(pixels[None].copy()).to(device), "crop"),
                first + target.box,
            )
            descriptions[row] += graph.describe(features)[2][0].cpu()
            likeness[row] += _like_the_middle(features[0, 1:].cpu(), target)
            counts[row] += 1
        first += len(example.xyxy_norm)
    descriptions /= counts
    likeness /= np.quantile(likeness, 0.9, axis=(1, 2), keepdims=True).clip(1e-6)
    species = graph.species(descriptions.to(device))[:, :-1].softmax(dim=1).cpu()
    return Hints(np.clip((likeness - 0.2) * 4, 0, 1), _components(descriptions).numpy(), species.numpy())


def _like_the_middle(patches: Tensor, target: Target) -> np.ndarray:
    """Over the box: how much more each place looks like its middle than like the ground outside it."""
    side, box = round(len(patches) ** 0.5), torch.from_numpy(target.xyxy_norm[0]).float()
    offsets = (cell_centres(side, side) - (box[:2] + box[2:]) / 2) / (box[2:] - box[:2]).clamp(min=1e-3)
    ground = (20 * offsets.abs().amax(dim=1).clamp(max=0.55)).softmax(dim=0) @ patches
    middle = (-0.5 * (offsets / _MIDDLE).square().sum(dim=1)).softmax(dim=0) @ patches
    grid = ((patches - ground) @ (middle - ground)).view(side, side).numpy()
    (x1, y1, x2, y2), steps = box.numpy() * side - 0.5, (np.arange(SIDE, dtype=np.float32) + 0.5) / SIDE
    x, y = np.meshgrid(x1 + (x2 - x1) * (1 - steps if target.mirrored else steps), y1 + (y2 - y1) * steps)
    return cv2.remap(grid, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _components(descriptions: Tensor) -> Tensor:
    centred = (descriptions - descriptions.mean(dim=0)) / (descriptions.std(dim=0, correction=0) + 1e-6)
    return centred @ torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -COMPONENTS:]
