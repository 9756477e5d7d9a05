"""A version as MLflow's `python_function` model: encoded images in, a row of detections for each out."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import mlflow
import numpy as np
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import Array, DataType, Object, Property

from trapline.data.boxes import XYXY
from trapline.data.decoding import UnreadableImageError, decode, encode_jpeg
from trapline.data.detections import best_species, detections_table
from trapline.inference.detector import Detector
from trapline.registry.bundle import first_that_works, runnables

_NUMBERS = ("confidence", "probability", *XYXY)
_OWN_THRESHOLD = -1.0


def write_flavor(out: Path) -> None:
    """The files that make a bundle load in MLflow. They name this module, and hold no code and no pickle."""
    detection = Object([Property("label", DataType.string), *(Property(name, DataType.double) for name in _NUMBERS)])
    signature = ModelSignature(
        Schema([ColSpec("binary", "image")]),
        Schema([ColSpec(Array(detection), "detections", required=False), ColSpec("string", "failure", required=False)]),
        ParamSchema([ParamSpec("threshold", "double", _OWN_THRESHOLD)]),
    )
    mlflow.pyfunc.save_model(
        str(out),
        loader_module=__name__,
        signature=signature,
        input_example=pd.DataFrame({"image": [encode_jpeg(np.full((48, 64, 3), 128, np.uint8))]}),
        # trapline is left out: a package index may have a stranger's package of that name.
        pip_requirements=[f"mlflow>={mlflow.__version__}"],
    )
    for name in ("uv.lock", "pyproject.toml", ".python-version"):  # MLflow copies these from the current folder.
        (out / name).unlink(missing_ok=True)


@dataclass(frozen=True)
class ServedDetector:
    detector: Detector

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        threshold = (params or {}).get("threshold", _OWN_THRESHOLD)
        if threshold < 0:
            threshold = self.detector.manifest.threshold
        rows = [self._answer(image, threshold) for image in model_input["image"]]
        return pd.DataFrame(rows, columns=["detections", "failure"], index=model_input.index, dtype=object)

    def _answer(self, image: bytes, threshold: float) -> tuple[list[dict[str, Any]] | None, str | None]:
        manifest = self.detector.manifest
        try:
            picture = decode(bytes(image), manifest.max_side)
        except UnreadableImageError as error:
            return None, str(error)
        boxes = best_species(detections_table([""], self.detector.detect([picture]), manifest.labels))
        return boxes.loc[boxes["confidence"] >= threshold, ["label", *_NUMBERS]].to_dict("records"), None


def _load_pyfunc(path: str) -> ServedDetector:
    """The entry that MLflow calls, with the bundle's folder."""
    return ServedDetector(first_that_works([partial(Detector.load, each) for each in runnables(Path(path))]))
