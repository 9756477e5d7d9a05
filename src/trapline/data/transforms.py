"""One random variation of a picture, with its boxes."""

import cv2
import numpy as np

from trapline.data.boxes import area, cxcywh_to_xyxy, mirrored, to_norm, to_px, xyxy_to_cxcywh
from trapline.data.masks import between_centres
from trapline.data.params import AugmentParams
from trapline.data.preprocessing import PADDING

MIN_KEPT = 0.8
"""A turn or zoom that leaves less of an animal in the frame is drawn again."""
_TRIES = 5


def vary(
    picture: np.ndarray, xyxy_norm: np.ndarray, params: AugmentParams, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The picture, its boxes, and the affine map from shares of the original to shares of it."""
    picture = _relight(picture, params, rng)
    picture, xyxy_norm, matrix = _turn_and_zoom(picture, xyxy_norm, params, rng)
    if rng.random() < params.flip:
        picture, xyxy_norm = cv2.flip(picture, 1), mirrored(xyxy_norm)
        matrix = np.array([[0, 0, 1] - matrix[0], matrix[1]])
    if rng.random() < params.blur:
        picture = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.5, 2) * max(picture.shape) / 1024)
    if rng.random() < params.noise:
        grain = rng.standard_normal((*picture.shape[:2], 1), np.float32) * np.float32(rng.uniform(2, 8))
        picture = np.clip(picture + grain, 0, 255).astype(np.uint8)
    return picture, xyxy_norm, matrix


def _relight(picture: np.ndarray, params: AugmentParams, rng: np.random.Generator) -> np.ndarray:
    limits = np.array([params.brightness, params.contrast, params.hue, params.saturation])
    brightness, contrast, hue, saturation = rng.uniform(-limits, limits)
    levels = np.arange(256.0)
    if hue or saturation:
        table = np.stack([np.round(levels + hue * 180) % 180, np.clip(levels * (1 + saturation), 0, 255), levels], -1)
        hsv = cv2.LUT(cv2.cvtColor(picture, cv2.COLOR_RGB2HSV), table[None].round().astype(np.uint8))
        picture = cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
    mean = picture[::8, ::8].mean()
    levels = ((levels - mean) * (1 + contrast) + mean) * (1 + brightness)
    return cv2.LUT(picture, np.clip(levels, 0, 255).round().astype(np.uint8))


def _turn_and_zoom(
    picture: np.ndarray, xyxy_norm: np.ndarray, params: AugmentParams, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    height, width = picture.shape[:2]
    for _ in range(_TRIES):
        degrees, zoom = rng.uniform(-params.rotation, params.rotation), 1 + rng.uniform(-params.scale, params.scale)
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, zoom)
        moved = to_norm(_move_boxes(to_px(xyxy_norm, picture), matrix), picture)
        inside = np.clip(moved, 0, 1)
        if (area(inside) >= MIN_KEPT * area(moved)).all():
            warped = cv2.warpAffine(picture, between_centres(matrix), (width, height), borderValue=(PADDING,) * 3)
            return warped, inside, matrix * [width, height, 1] / [[width], [height]]
    return picture, xyxy_norm, np.eye(2, 3)


def _move_boxes(xyxy_px: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Around the turned ellipse that each box holds; around its turned corners, a box would grow at every angle."""
    cxcywh, linear = xyxy_to_cxcywh(xyxy_px), matrix[:, :2]
    centres = cxcywh[:, :2] @ linear.T + matrix[:, 2]
    return cxcywh_to_xyxy(np.hstack([centres, np.sqrt(cxcywh[:, 2:] ** 2 @ linear.T**2)]))
