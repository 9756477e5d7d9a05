"""Region proposals by selective search (van de Sande et al. 2011), from dlib."""

from dataclasses import dataclass

import dlib
import numpy as np
import torch
from torchvision.ops import nms

from trapline.data.boxes import area, to_norm, to_px
from trapline.data.decoding import rescale
from trapline.files import digest
from trapline.store import Store

_LONGEST_SIDE = 512
"""About that of the pictures that the method was made for."""
_SEGMENTATIONS = (20, 100, 3)
"""The first and last of Felzenszwalb's k, and their number."""
_SEGMENT_SHARE = 1e-3
_LEAST_SIDE_PX, _MOST_STRETCH = 4, 4
_SAME_REGION = (0.85, 0.7, 0.55, 0.4)
"""IoUs at which regions are thinned out, until they are few enough. Cutting alone would leave only large ones."""


@dataclass
class SelectiveSearch:
    most: int
    store: Store | None = None

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """The regions of one frame, as whole `xyxy_px`."""
        if self.store is None:
            return self._search(pixels)
        key = digest("selective search 1", dlib.__version__, self.most, pixels.shape, pixels.tobytes())
        if (stored := self.store.get(key)) is None:
            self.store.put(key, stored := self._search(pixels).tobytes())
        return np.frombuffer(stored, np.int16).reshape(-1, 4)

    def _search(self, pixels: np.ndarray) -> np.ndarray:
        small = np.ascontiguousarray(rescale(pixels, min(1, _LONGEST_SIDE / max(pixels.shape[:2]))))
        height, width = small.shape[:2]
        found: list[dlib.rectangle] = []
        dlib.find_candidate_object_locations(small, found, _SEGMENTATIONS, round(_SEGMENT_SHARE * height * width))
        xyxy = np.array([[each.left(), each.top(), each.right() + 1, each.bottom() + 1] for each in found], np.float32)
        short, long = np.sort(xyxy[:, 2:] - xyxy[:, :2], axis=1).T if found else np.empty((2, 0))
        xyxy = xyxy.reshape(-1, 4)[(short >= _LEAST_SIDE_PX) & (long <= _MOST_STRETCH * short)]
        xyxy = np.vstack([xyxy, np.array([[0, 0, width, height]], np.float32)])
        # dlib ranks nothing. Larger regions are those merged later, which the method itself puts first.
        for overlap in _SAME_REGION:
            if len(kept := nms(torch.from_numpy(xyxy), torch.from_numpy(area(xyxy)), overlap).numpy()) <= self.most:
                break
        return to_px(to_norm(xyxy[kept[: self.most]], small), pixels).round().astype(np.int16)
