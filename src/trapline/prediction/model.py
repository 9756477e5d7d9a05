"""A model made ready for many files at once."""

import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from trapline import __version__
from trapline.data.detections import Found
from trapline.data.labels import category
from trapline.errors import TraplineError
from trapline.files import digest
from trapline.hardware import cores, keep_freed_memory
from trapline.inference.detector import Detector
from trapline.inference.engines import has_engine, open_engine, this_device
from trapline.inference.exported import open_export
from trapline.models.manifest import Manifest
from trapline.prediction.sources import file_hash
from trapline.progress import say
from trapline.registry.bundle import exports_in, first_that_works, runnables


def knows_people(manifest: Manifest) -> bool:
    return any(category(label) == "person" for label in manifest.classes)


class Model:
    """An export runs as one single-threaded stream for each core, so that no core waits for another within a layer.

    A torch model has one stream, which takes the GPU or every core for itself.
    """

    def __init__(self, folder: Path, files: int, on_engine: bool = False) -> None:
        """`files` is the most that it will be given at once."""
        self.folder, self.manifest = folder, Manifest.load(folder)
        manifest = self.manifest
        if manifest.runtime == "onnx":
            keep_freed_memory()
            self.streams = min(cores(), files)
            runtime = open_engine(folder) if on_engine else open_export(folder, self.streams)
            self.detector, self.runtime = Detector(manifest, runtime), runtime.name
            self._turns = threading.Semaphore(self.streams)
        else:
            self.detector, self.runtime = Detector.load(folder), "torch"
            self.streams = min(cores(), 4)
            self._turns = threading.Semaphore()
        self.on_engine, self.batch_size = on_engine, self.detector.runtime.batch_size
        # Only a crop graph sees finer detail than the frame's size.
        self.max_side = min(
            manifest.max_side, manifest.max_side if manifest.inputs.crops else max(manifest.inputs.frame_hw)
        )
        weights = sorted(path for path in folder.iterdir() if path.suffix in (".onnx", ".data", ".safetensors"))
        self.key = digest(__version__, self.runtime, manifest.model_dump(mode="json"), *map(file_hash, weights))
        """Changes with anything in the model that could change a result."""

    def detect(self, pictures: Sequence[np.ndarray]) -> list[Found]:
        with self._turns:
            return self.detector.detect(pictures)

    def announce(self, name: str) -> None:
        rounded = "" if self.manifest.precision == "fp32" else f", in {self.manifest.precision.upper()}"
        say(f"Model: {name}{rounded}{', on TensorRT' if self.on_engine else ''}.")
        if not knows_people(self.manifest):
            say(
                "This model never learnt people: it may miss them or call them animals. "
                "Check pictures before sharing them."
            )


def open_model(folder: Path, files: int) -> Model:
    """The fastest form of a bundle or a model folder that works on this machine."""
    return first_that_works([partial(Model, each, files, on_engine) for each, on_engine in forms(folder)])


def forms(folder: Path, build: bool = False) -> list[tuple[Path, bool]]:
    """Model folders, each with whether to run its engine. With `build`, an export that has none gets one."""
    engines = [(export, True) for export in exports_in(folder) if build or has_engine(export)]
    if engines:
        try:
            this_device()
        except TraplineError as error:
            say(f"Its TensorRT engine is not used. {error}")
            engines = []
    return engines + [(each, False) for each in runnables(folder)]
