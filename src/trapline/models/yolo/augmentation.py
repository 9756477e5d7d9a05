"""Ultralytics' online augmentation, fed from the packed pictures and never from files."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from trapline.data.decoding import rescale
from trapline.models.network import TrainingSet
from trapline.models.yolo.recipe import YoloArm
from trapline.models.yolo.upstream import Compose, Instances, Mosaic, RandomFlip, RandomHSV, RandomPerspective

DECODED_BYTES = 512 << 20
"""How much of the decoded pictures each process keeps."""


class Augmentation:
    """It is also the data set that `Mosaic` draws on, hence `cache`, `__len__` and `get_image_and_label`."""

    cache = "ram"  # Has `Mosaic` choose among all pictures, not among those that this process read last.

    def __init__(self, data: TrainingSet, arm: YoloArm) -> None:
        # Not `data` itself, whose teacher would be copied into every worker.
        self.examples, self.pictures, self.size = data.examples, data.pictures, arm.image_size
        self._mosaic = Mosaic(self, self.size, p=arm.mosaic)
        warp = RandomPerspective(translate=arm.translate, scale=arm.zoom, size=(self.size, self.size))
        # RandomHSV takes RGB for BGR, which only mirrors the hue circle: the jitter is the same.
        self._jitter = Compose([warp, RandomHSV(*arm.hsv), RandomFlip(arm.flip)])
        self._decoded: dict[int, np.ndarray] = {}
        self._room = DECODED_BYTES

    def __len__(self) -> int:
        return len(self.examples)

    def __call__(self, index: int, mosaic: bool, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A square of pixels, its boxes' class ids, and their corners in pixels."""
        with _global_generators_from(rng):
            labels = self.get_image_and_label(index)
            labels = self._jitter(self._mosaic(labels) if mosaic else labels)
        labels["instances"].convert_bbox("xyxy")
        return labels["img"], labels["cls"][:, 0], labels["instances"].bboxes

    def get_image_and_label(self, index: int) -> dict[str, Any]:
        example, picture = self.examples[index], self._picture(index)
        no_outlines = np.zeros((0, 0, 2), np.float32)
        return {
            "img": picture,
            "im_file": example.file,
            "ori_shape": picture.shape[:2],
            "cls": example.class_ids[:, None],
            "instances": Instances(example.xyxy_norm.astype(np.float32), no_outlines, bbox_format="xyxy"),
        }

    def _picture(self, index: int) -> np.ndarray:
        if index in self._decoded:
            return self._decoded[index]
        picture = self.pictures.read(self.examples[index].file, self.size)
        if max(picture.shape[:2]) < self.size:
            picture = rescale(picture, self.size / max(picture.shape[:2]))
        if picture.nbytes <= self._room:
            self._room -= picture.nbytes
            self._decoded[index] = picture
        return picture


@contextmanager
def _global_generators_from(rng: np.random.Generator) -> Iterator[None]:
    """Ultralytics' transforms draw from Python's and NumPy's global generators."""
    python, numpy = random.getstate(), np.random.get_state()
    random.seed(int(rng.integers(1 << 63)))
    np.random.seed(int(rng.integers(1 << 32)))
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
