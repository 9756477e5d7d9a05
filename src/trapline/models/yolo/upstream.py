"""All that is used of Ultralytics, imported so that the process is left as it was.

Its import pins OpenMP and OpenCV to one thread, writes a settings file, announces that on standard output, and wraps
`PIL.Image.open` so that an unreadable file asks pip for a HEIF plugin. Import it through this module alone.
"""

import logging
import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np
import torch
from PIL import Image


@contextmanager
def _undoing_side_effects() -> Iterator[None]:
    environment, threads, printing = dict(os.environ), cv2.getNumThreads(), np.get_printoptions()
    wrapped = [(Image, "open"), (torch, "save"), (cv2, "imread"), (cv2, "imwrite"), (cv2, "imshow")]
    originals = [getattr(module, name) for module, name in wrapped]
    logger = logging.getLogger("ultralytics")
    with tempfile.TemporaryDirectory() as settings, warnings.catch_warnings():
        os.environ["YOLO_CONFIG_DIR"] = settings
        logger.disabled = True
        try:
            yield
        finally:
            logger.disabled = False
            for name in os.environ.keys() - environment.keys():
                del os.environ[name]
            os.environ.update(environment)
            cv2.setNumThreads(threads)
            np.set_printoptions(**printing)
            for (module, name), original in zip(wrapped, originals, strict=True):
                setattr(module, name, original)


with _undoing_side_effects():
    from ultralytics.data.augment import Compose, Mosaic, RandomFlip, RandomHSV, RandomPerspective
    from ultralytics.nn.modules import C3, SPPF, C2f, Concat, Conv, Detect, RepConv
    from ultralytics.nn.tasks import parse_model
    from ultralytics.utils.downloads import GITHUB_ASSETS_NAMES
    from ultralytics.utils.instance import Instances
    from ultralytics.utils.loss import DFLoss
    from ultralytics.utils.tal import TaskAlignedAssigner, bbox2dist, dist2bbox, make_anchors
    from ultralytics.utils.torch_utils import initialize_weights

__all__ = [
    "C3",
    "GITHUB_ASSETS_NAMES",
    "SPPF",
    "C2f",
    "Compose",
    "Concat",
    "Conv",
    "DFLoss",
    "Detect",
    "Instances",
    "Mosaic",
    "RandomFlip",
    "RandomHSV",
    "RandomPerspective",
    "RepConv",
    "TaskAlignedAssigner",
    "bbox2dist",
    "dist2bbox",
    "initialize_weights",
    "make_anchors",
    "parse_model",
]
