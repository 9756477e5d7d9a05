"""Pictures changed to test what a model relies on: an animal covered, or moved into another frame."""

import cv2
import numpy as np

from trapline.data.decoding import rescale, resize

_COVER_MARGIN = 0.1
_FILL_SIDE = 128


def box_mask(xyxy_norm: np.ndarray, shape: tuple[int, ...], margin: float = 0.0) -> np.ndarray:
    """The pixels in any box, each grown on every side by `margin` of its size."""
    mask = np.zeros(shape[:2], bool)
    for box in xyxy_norm:
        mask[_window(box, shape, margin)] = True
    return mask


def cover(picture: np.ndarray, xyxy_norm: np.ndarray) -> np.ndarray:
    """The boxes filled in smoothly from around them; a grey patch would itself look like an object."""
    small = rescale(picture, min(1, _FILL_SIDE / max(picture.shape[:2])))
    hole = cv2.dilate(box_mask(xyxy_norm, small.shape, _COVER_MARGIN).astype(np.uint8), np.ones((3, 3), np.uint8))
    if hole.all():
        return np.full_like(picture, picture.mean(axis=(0, 1)))
    fill = resize(cv2.inpaint(small, hole, 3, cv2.INPAINT_TELEA), *picture.shape[:2])
    return np.where(box_mask(xyxy_norm, picture.shape, _COVER_MARGIN)[..., None], fill, picture)


def move(guest: np.ndarray, xyxy_norm: np.ndarray, host: np.ndarray, host_xyxy_norm: np.ndarray) -> np.ndarray:
    """One box of `guest`, at its own place and size, in the frame of `host` with the host's animals covered."""
    moved = resize(cover(host, host_xyxy_norm), *guest.shape[:2])
    window = _window(xyxy_norm, guest.shape)
    moved[window] = guest[window]
    return moved


def _window(xyxy_norm: np.ndarray, shape: tuple[int, ...], margin: float = 0.0) -> tuple[slice, slice]:
    size, grow = np.array(shape[1::-1]), margin * (xyxy_norm[2:] - xyxy_norm[:2])
    left, top = np.floor((xyxy_norm[:2] - grow) * size + 1e-6).clip(0).astype(int)
    right, bottom = np.ceil((xyxy_norm[2:] + grow) * size - 1e-6).clip(0).astype(int)
    return slice(top, bottom), slice(left, right)
