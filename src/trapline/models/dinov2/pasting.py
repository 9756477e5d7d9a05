"""Moving animals between frames as blocks of features, so that the box head meets each on many backgrounds."""

import numpy as np
import torch

from trapline.data.boxes import area, iou
from trapline.models.dinov2.views import FeatureFile

_TRIES = 2
_CHANCE = 0.6
_FAINTEST = 0.5
_LARGEST = 0.25
"""Of the frame's area. A larger animal would hide its host."""


class Paster:
    def __init__(self, frames: FeatureFile, grid_hw: tuple[int, int]) -> None:
        self.frames, self.cells = frames, np.array(grid_hw[::-1])
        self.donors: dict[bool, list[int]] = {True: [], False: []}
        for index, target in enumerate(frames.targets):
            if len(target.xyxy_norm):
                self.donors[target.example.night].append(index)

    def paste(self, index: int, patches: torch.Tensor, rng: np.random.Generator) -> np.ndarray:
        """Blend animals from frames of the same light into `patches`, and return all the boxes that it then has.

        As many blocks of background are moved, or the head would learn to find whatever was pasted.
        """
        target = self.frames.targets[index]
        boxes, donors = target.xyxy_norm, self.donors[target.example.night]
        for _ in range(_TRIES if donors else 0):
            donor = donors[rng.integers(len(donors))]
            theirs = self.frames.targets[donor].xyxy_norm
            animal, source = theirs[rng.integers(len(theirs))], self.frames.read(donor)[1:]
            decoy = animal + self._shift(animal, rng)
            if not iou(decoy, theirs).any():
                self._move(source, decoy, patches, boxes, rng)
            alone = np.count_nonzero(iou(animal, theirs) > 0.1) == 1
            if (
                alone
                and rng.random() < _CHANCE
                and (moved := self._move(source, animal, patches, boxes, rng)) is not None
            ):
                boxes = np.vstack([boxes, moved])
        return boxes

    def _move(
        self, source: torch.Tensor, box: np.ndarray, patches: torch.Tensor, taken: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray | None:
        """Where the box landed, or None if it did not fit."""
        moved = box + self._shift(box, rng)
        if area(box) > _LARGEST or iou(moved, taken).any():
            return None
        self._block(patches, moved, like=box).lerp_(
            self._block(source, box, like=box).float(), rng.uniform(_FAINTEST, 1)
        )
        return moved

    def _shift(self, box: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """By whole cells, and within the grid."""
        start, end = self._span(box)
        return np.tile(rng.integers(-start, self.cells - end + 1) / self.cells, 2)

    def _block(self, patches: torch.Tensor, box: np.ndarray, like: np.ndarray) -> torch.Tensor:
        start, end = self._span(like) + np.round((box[:2] - like[:2]) * self.cells).astype(int)
        return patches.view(*self.cells[::-1].tolist(), -1)[start[1] : end[1], start[0] : end[0]]

    def _span(self, box: np.ndarray) -> np.ndarray:
        """The first cell and the one past the last that the box covers by more than a third, in x and y."""
        start = np.clip(np.floor(box[:2] * self.cells + 1 / 3), 0, self.cells - 1)
        return np.stack([start, np.clip(np.ceil(box[2:] * self.cells - 1 / 3), start + 1, self.cells)]).astype(int)
