"""The one preprocessing, for training, prediction and export alike."""

from dataclasses import dataclass

import numpy as np

from trapline.data.boxes import to_norm, to_px, xyxy_to_cxcywh
from trapline.data.decoding import resize

PADDING = 114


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
    pixels[top : top + height, left : left + width] = resize(picture, height, width)
    return View(pixels, np.array([left, top, left + width, top + height], float))


def crop(picture: np.ndarray, xyxy_norm: np.ndarray, size: int, context: float) -> View:
    """A square around a box, `context` times its longer side, grey where it passes the picture's edge."""
    centre_x, centre_y, *sides = xyxy_to_cxcywh(to_px(xyxy_norm, picture))
    side = max(8, round(max(sides) * context))
    left, top = round(centre_x - side / 2), round(centre_y - side / 2)
    inside = picture[max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
    square = np.full((side, side, 3), PADDING, np.uint8)
    square[max(-top, 0) :, max(-left, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    corners = np.array([-left, -top, picture.shape[1] - left, picture.shape[0] - top]) * size / side
    return View(resize(square, size, size), corners)
