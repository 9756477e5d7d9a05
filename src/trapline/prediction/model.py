"""A model made ready for many files at once."""

import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from trapline import __version__
from trapline.data.detections import Found
from trapline.data.labels import category
from trapline.files import digest
from trapline.hardware import cores, keep_freed_memory
from trapline.inference.detector import Detector
from trapline.models.manifest import Manifest
from trapline.prediction.sources import file_hash


def knows_people(manifest: Manifest) -> bool:
    return any(category(label) == "person" for label in manifest.classes)


class Model:
    """An export runs as one single-threaded stream for each core, so that no core waits for another within a layer.

    A torch model has one stream, which takes the GPU or every core for itself.
    """

    def __init__(self, folder: Path, files: Sequence[str]) -> None:
        self.manifest = manifest = Manifest.load(folder)
        if manifest.runtime == "onnx":
            from trapline.inference.exported import open_export

            keep_freed_memory()
            self.streams = min(cores(), len(files))
            self._detector = Detector(manifest, open_export(folder, self.streams))
            self._turns = threading.Semaphore(self.streams)
        else:
            self._detector = Detector.load(folder)
            self.streams = min(cores(), 4)
            self._turns = threading.Semaphore()
        self.batch_size = self._detector.runtime.batch_size
        # Only a crop graph sees finer detail than the frame's size.
        self.max_side = min(
            manifest.max_side, manifest.max_side if manifest.inputs.crops else max(manifest.inputs.frame_hw)
        )
        weights = sorted(path for path in folder.iterdir() if path.suffix in (".onnx", ".data", ".safetensors"))
        self.key = digest(__version__, manifest.model_dump(mode="json"), *map(file_hash, weights))
        """Changes with anything in the model that could change a result."""

    def detect(self, pictures: Sequence[np.ndarray]) -> list[Found]:
        with self._turns:
            return self._detector.detect(pictures)
