"""Box conventions and overlap. `xyxy` is two corners, `xywh` a corner and a size, `cxcywh` a centre and a size."""

import numpy as np

XYXY = ["x1", "y1", "x2", "y2"]
"""The columns of a box in every table, as shares of the upright picture's width and height."""


def xywh_to_xyxy(xywh: np.ndarray) -> np.ndarray:
    return np.concatenate([xywh[..., :2], xywh[..., :2] + xywh[..., 2:]], axis=-1)


def xyxy_to_xywh(xyxy: np.ndarray) -> np.ndarray:
    return np.concatenate([xyxy[..., :2], xyxy[..., 2:] - xyxy[..., :2]], axis=-1)


def cxcywh_to_xyxy(cxcywh: np.ndarray) -> np.ndarray:
    return np.concatenate([cxcywh[..., :2] - cxcywh[..., 2:] / 2, cxcywh[..., :2] + cxcywh[..., 2:] / 2], axis=-1)


def xyxy_to_cxcywh(xyxy: np.ndarray) -> np.ndarray:
    return np.concatenate([(xyxy[..., :2] + xyxy[..., 2:]) / 2, xyxy[..., 2:] - xyxy[..., :2]], axis=-1)


def to_px(xyxy_norm: np.ndarray, picture: np.ndarray) -> np.ndarray:
    height, width = picture.shape[:2]
    return xyxy_norm * np.array([width, height, width, height])


def to_norm(xyxy_px: np.ndarray, picture: np.ndarray) -> np.ndarray:
    height, width = picture.shape[:2]
    return xyxy_px / np.array([width, height, width, height])


def mirrored(xyxy_norm: np.ndarray) -> np.ndarray:
    """Left for right."""
    return xyxy_norm[..., [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1, 0, 1, 0]


def area(xyxy: np.ndarray) -> np.ndarray:
    return np.prod(np.clip(xyxy[..., 2:] - xyxy[..., :2], 0, None), axis=-1)


def _shared_area(a_xyxy: np.ndarray, b_xyxy: np.ndarray) -> np.ndarray:
    corners = np.maximum(a_xyxy[..., :2], b_xyxy[..., :2]), np.minimum(a_xyxy[..., 2:], b_xyxy[..., 2:])
    return area(np.concatenate(corners, axis=-1))


def iou(a_xyxy: np.ndarray, b_xyxy: np.ndarray) -> np.ndarray:
    """Intersection over union, broadcast: `iou(a[:, None], b)` is every pair."""
    shared = _shared_area(a_xyxy, b_xyxy)
    return shared / np.maximum(area(a_xyxy) + area(b_xyxy) - shared, 1e-12)


def nesting(a_xyxy: np.ndarray, b_xyxy: np.ndarray) -> np.ndarray:
    """The share of the smaller box that lies in the other, broadcast like `iou`. Both must have an area."""
    return _shared_area(a_xyxy, b_xyxy) / np.minimum(area(a_xyxy), area(b_xyxy))
