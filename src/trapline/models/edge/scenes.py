"""New pictures from old: animals cut out along their silhouettes and put before other cameras."""

from dataclasses import dataclass

import cv2
import numpy as np

from trapline.data.boxes import area, mirrored, nesting, to_norm, to_px
from trapline.data.decoding import rescale, resize
from trapline.data.preprocessing import PADDING, crop, letterbox
from trapline.models.dinov2.views import loosened
from trapline.models.manifest import Crops
from trapline.models.network import TrainingSet

_MARGIN = 0.08
"""Of a box's side: how far past it a cut-out fades."""
_MOST_PASTED = 3
_NEAR = 0.25
"""The share of pasted animals that are enlarged, as if they stood at the camera."""
_MOST_OUTSIDE = 0.4
"""Of a pasted animal's width or height."""
_BADLY_FRAMED = 0.3
"""The share of crops that are far looser than the usual, so that a part of an animal is known for one."""
_MOVED = 0.6
"""The share of crops whose animal is given another background."""


@dataclass(frozen=True)
class _Cutout:
    pixels: np.ndarray
    alpha: np.ndarray
    xyxy_px: np.ndarray
    """The animal's box in `pixels`."""


class Scenes:
    def __init__(self, data: TrainingSet, silhouettes: np.ndarray) -> None:
        self.examples, self.pictures, self.silhouettes = data.examples, data.pictures, silhouettes
        self.boxes = [(index, box) for index, each in enumerate(data.examples) for box in range(len(each.xyxy_norm))]
        """The example and place of each box."""
        night = np.array([example.night for example in data.examples], bool)
        cameras = np.unique([example.camera for example in data.examples], return_inverse=True)[1]
        # Each camera is drawn about as often as another, however many pictures it took.
        weights = 1 / np.sqrt(np.bincount(cameras)[cameras])
        self._grounds = {dark: np.cumsum(weights * (night == dark)) for dark in (False, True)}
        corners = np.concatenate([example.xyxy_norm for example in data.examples])
        owners = np.array([index for index, _ in self.boxes])
        # An animal that the picture's edge cuts would be pasted with a straight side.
        self._whole = (np.abs(corners - 0.5) < 0.49).all(axis=1) & [not data.examples[i].augmented for i in owners]
        self._donors = {dark: np.flatnonzero(self._whole & (night[owners] == dark)) for dark in (False, True)}

    def frame(self, index: int, frame_hw: tuple[int, int], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A whole picture, zoomed and shifted, with more animals in it; and its boxes."""
        example, side = self.examples[index], round(1.3 * max(frame_hw))
        picture, boxes = self.pictures.read(example.file, side).copy(), example.xyxy_norm
        donors = self._donors[example.night]
        for row in rng.choice(donors, rng.integers(_MOST_PASTED + 1) if len(donors) else 0):
            scale = np.exp(rng.normal(0, 0.25) + rng.uniform(0.4, 1.2) * (rng.random() < _NEAR))
            donor = self.pictures.read(self.examples[self.boxes[row][0]].file, round(side * scale))
            donor = rescale(donor, side * scale / max(donor.shape))
            # A scrap of the donor's ground goes along, lest the seam be what is learnt.
            if (scrap := self._ground_box(self.boxes[row][0], row, rng)) is not None:
                _paste(picture, self._cut(donor, scrap, row, rng), boxes, rng)
            if (placed := _paste(picture, self._cut(donor, self._box(row), row, rng), boxes, rng)) is not None:
                boxes = np.vstack([boxes, placed])
        view = letterbox(_relit(picture, rng), frame_hw)
        return _maybe_mirrored(*_zoomed(view.pixels, view.from_picture(boxes), rng), rng)

    def animal(self, row: int, crops: Crops, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A loose crop of one box, and that box in it."""
        example, xyxy_norm = self.examples[self.boxes[row][0]], self._box(row)
        picture = self.pictures.read(example.file)
        if self._whole[row] and rng.random() < _MOVED:
            ground = self.examples[self._ground(example.night, rng)]
            other = self.pictures.read(ground.file).copy()
            if (placed := _paste(other, self._cut(picture, xyxy_norm, row, rng), ground.xyxy_norm, rng)) is not None:
                picture, xyxy_norm = other, placed
        loose = xyxy_norm
        for _ in range(5 if rng.random() < _BADLY_FRAMED else 1):
            loose = loosened(loose, rng).clip(0, 1)
        view = crop(picture, loose, crops.size, crops.context)
        return _maybe_mirrored(_worn(view.pixels, rng), view.from_picture(xyxy_norm[None]), rng)

    def background(self, index: int, xyxy_norm: np.ndarray, crops: Crops, rng: np.random.Generator) -> np.ndarray:
        """A crop of a false alarm; or, half the time, of any place in its picture that has no animal."""
        elsewhere = self._ground_box(index, int(rng.integers(len(self.boxes))), rng) if rng.random() < 0.5 else None
        xyxy_norm = xyxy_norm if elsewhere is None else elsewhere
        view = crop(self.pictures.read(self.examples[index].file), loosened(xyxy_norm, rng), crops.size, crops.context)
        return _maybe_mirrored(_worn(view.pixels, rng), np.empty((0, 4)), rng)[0]

    def _box(self, row: int) -> np.ndarray:
        index, box = self.boxes[row]
        return self.examples[index].xyxy_norm[box]

    def _ground(self, night: bool, rng: np.random.Generator) -> int:
        return int(np.searchsorted(self._grounds[night], rng.random() * self._grounds[night][-1], side="right"))

    def _ground_box(self, index: int, row: int, rng: np.random.Generator) -> np.ndarray | None:
        """A place with no animal in an example, as large as some box."""
        size = self._box(row)[2:] - self._box(row)[:2]
        corner = rng.random(2) * (1 - size)
        box = np.append(corner, corner + size)
        return None if _touches(box, self.examples[index].xyxy_norm) else box

    def _cut(self, picture: np.ndarray, xyxy_norm: np.ndarray, row: int, rng: np.random.Generator) -> _Cutout:
        box = to_px(xyxy_norm, picture)
        size = np.maximum(box[2:] - box[:2], 2)
        start = np.clip(box[:2] - _MARGIN * size, 0, np.array(picture.shape[1::-1]) - 1).astype(int)
        end = np.ceil(box[:2] + (1 + _MARGIN) * size).astype(int)
        pixels, box = picture[start[1] : end[1], start[0] : end[0]], box - np.tile(start, 2)
        cell = size / self.silhouettes.shape[1]
        placing = np.column_stack([np.diag(cell), box[:2] + cell / 2])
        alpha = cv2.warpAffine(np.ascontiguousarray(self.silhouettes[row]), placing, pixels.shape[1::-1])
        if rng.random() < 0.5:
            return _Cutout(pixels[:, ::-1], alpha[:, ::-1], to_px(mirrored(to_norm(box, pixels)), pixels))
        return _Cutout(pixels, alpha, box)


def _touches(xyxy_norm: np.ndarray, others: np.ndarray) -> bool:
    return bool(len(others) and area(xyxy_norm) > 0 and nesting(xyxy_norm, others).max() > 0.05)


def _paste(picture: np.ndarray, cutout: _Cutout, taken: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """In place, at a free spot and in its light. Returns the box, or None if there was no room."""
    height, width = cutout.alpha.shape
    size = np.array([width, height])
    room = picture.shape[1::-1] - size
    for _ in range(4 if room.min() >= 0 else 0):
        left, top = (rng.uniform(-_MOST_OUTSIDE * size, room + _MOST_OUTSIDE * size)).astype(int)
        xyxy_norm = to_norm(cutout.xyxy_px + np.tile((left, top), 2), picture).clip(0, 1)
        if area(xyxy_norm) > 0 and not _touches(xyxy_norm, taken):
            there = picture[max(top, 0) : top + height, max(left, 0) : left + width]
            shown = tuple(
                slice(start := max(-at, 0), start + n) for at, n in zip((top, left), there.shape, strict=False)
            )
            pixels, alpha = cutout.pixels[shown], np.ascontiguousarray(cutout.alpha[shown])
            light = [np.average(each[..., 1], weights=1.001 - alpha) + 10 for each in (there, pixels)]
            lit = cv2.convertScaleAbs(pixels, alpha=np.clip(light[0] / light[1], 0.4, 2.5) ** 0.75)
            there[:] = cv2.blendLinear(lit, there, alpha, 1.001 - alpha)
            return xyxy_norm
    return None


def _zoomed(pixels: np.ndarray, xyxy_norm: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A box of which only a sliver stays in the frame is dropped."""
    zoom = np.exp(rng.uniform(-0.2, 0.4))
    shift = (1 - zoom) * rng.random(2)
    placing = np.column_stack([zoom * np.eye(2), shift * pixels.shape[1::-1]])
    moved = xyxy_norm * zoom + np.tile(shift, 2)
    inside = moved.clip(0, 1)
    pixels = cv2.warpAffine(pixels, placing, pixels.shape[1::-1], borderValue=(PADDING,) * 3)
    return pixels, inside[area(inside) > np.minimum(0.25 * area(moved), 0.01)]


def _maybe_mirrored(pixels: np.ndarray, boxes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return (cv2.flip(pixels, 1), mirrored(boxes)) if rng.random() < 0.5 else (pixels, boxes)


def _relit(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another exposure and tone curve, and sometimes no colour."""
    if rng.random() < 0.25:
        pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    gamma, gain = np.exp(rng.normal(0, (0.25, 0.15)))
    return cv2.LUT(pixels, (255 * gain * np.linspace(0, 1, 256) ** gamma).clip(0, 255).astype(np.uint8))


def _worn(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As a poorer camera would show a crop: in another light, and sometimes softer."""
    if rng.random() < 0.3:
        pixels = resize(rescale(pixels, rng.uniform(0.25, 0.6)), *pixels.shape[:2])
    return _relit(pixels, rng)
