"""The one preprocessing, for training, prediction and export alike."""

from dataclasses import dataclass

import cv2
import numpy as np

from trapline.data.boxes import to_norm, to_px, xyxy_to_cxcywh
from trapline.data.decoding import resize

PADDING = 114
_HALVE_ABOVE, _COSTLY_PX = 2.5, 800
"""OpenCV averages areas several times faster at exactly half the size, which tells on a wide picture."""
_MIN_CROP_PX = 8
_SQUEEZE = 0.6
"""0 would keep a crop's shape, and 1 would make its box square."""
_MIN_LEVELS = 48
"""Flatter crops are not stretched further, which would only show their noise."""


@dataclass(frozen=True)
class View:
    """A network's input, and where the picture lies in it."""

    pixels: np.ndarray
    picture_xyxy_px: np.ndarray
    """The picture's corners in `pixels`; outside them for a crop."""

    def from_picture(self, xyxy_norm: np.ndarray) -> np.ndarray:
        """Boxes as shares of the picture, to shares of this view."""
        origin, size = self._placement()
        return to_norm(xyxy_norm * size + origin, self.pixels)

    def to_picture(self, xyxy_norm: np.ndarray) -> np.ndarray:
        """Boxes as shares of this view, to shares of the picture and clipped to it."""
        origin, size = self._placement()
        return np.clip((to_px(xyxy_norm, self.pixels) - origin) / size, 0, 1)

    def _placement(self) -> tuple[np.ndarray, np.ndarray]:
        corners = self.picture_xyxy_px
        return np.tile(corners[:2], 2), np.tile(corners[2:] - corners[:2], 2)


def letterbox(picture: np.ndarray, size_hw: tuple[int, int]) -> View:
    """The whole picture, centred and undistorted, on a grey field of the given size."""
    scale = min(size_hw[0] / picture.shape[0], size_hw[1] / picture.shape[1])
    height, width = (max(1, round(side * scale)) for side in picture.shape[:2])
    top, left = (size_hw[0] - height) // 2, (size_hw[1] - width) // 2
    pixels = np.full((*size_hw, 3), PADDING, np.uint8)
    while picture.shape[1] > max(_HALVE_ABOVE * width, _COSTLY_PX) and len(picture) > 1:
        rows, columns = (side // 2 for side in picture.shape[:2])
        picture = resize(picture[: 2 * rows, : 2 * columns], rows, columns)
    pixels[top : top + height, left : left + width] = resize(picture, height, width)
    return View(pixels, np.array([left, top, left + width, top + height], float))


def crop(picture: np.ndarray, xyxy_norm: np.ndarray, size: int, context: float) -> View:
    """A box and its surroundings, `context` times as large, as a square of full contrast; grey past the picture's edge.

    A long box is partly squeezed, since species are told apart better the more patches lie on the animal.
    """
    centre, sides = np.split(xyxy_to_cxcywh(to_px(xyxy_norm, picture)), 2)
    sides = np.maximum(sides, _MIN_CROP_PX)
    window = context * sides.max() * (sides / sides.max()) ** _SQUEEZE
    whole = np.array(picture.shape[1::-1])
    start = np.clip(np.floor(centre - window / 2), 0, whole - 1).astype(int)
    end = np.clip(np.ceil(centre + window / 2), start + 1, whole).astype(int)
    near = np.clip(np.round((start - centre) / window * size + size / 2), 0, size - 1).astype(int)
    far = np.clip(np.round((end - centre) / window * size + size / 2), near + 1, size).astype(int)
    inside = resize(picture[start[1] : end[1], start[0] : end[0]], *(far - near)[::-1].tolist())
    pixels = np.full((size, size, 3), PADDING, np.uint8)
    pixels[near[1] : far[1], near[0] : far[0]] = _full_contrast(inside)
    scale = (far - near) / (end - start)
    return View(pixels, np.concatenate([near - start * scale, near + (whole - start) * scale]))


def _full_contrast(pixels: np.ndarray) -> np.ndarray:
    """Spread all but the darkest and brightest half percent over 0 to 255: an infrared crop uses a few dozen levels."""
    shares = np.cumsum(cv2.calcHist([pixels.reshape(-1, 1)], [0], None, [256], [0, 256]), dtype=float) / pixels.size
    low, high = np.searchsorted(shares, [0.005, 0.995])
    levels = (np.arange(256) - low) * 255 / max(high - low, _MIN_LEVELS)
    return cv2.LUT(pixels, levels.clip(0, 255).astype(np.uint8))
