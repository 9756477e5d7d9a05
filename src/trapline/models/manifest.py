"""`manifest.json`: all that a model folder needs to stand alone."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from trapline.data.detections import UNKNOWN
from trapline.errors import TraplineError
from trapline.files import digest, read_json, write_json
from trapline.section import Section

MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"


class Crops(Section):
    size: int
    context: float
    """A crop's longer side over its box's."""
    min_confidence: float
    """Weaker candidates get no crop, except a picture's best."""
    most: int


class Inputs(Section):
    """How pictures become a network's input, and its candidates become boxes."""

    frame_hw: tuple[int, int]
    nms_iou: float
    crops: Crops | None = None
    sequence_weight: float = 0.0
    """How far a box's species leans on the other frames of its sequence."""


class Manifest(Section):
    format_version: Literal[1] = 1
    arm: str
    recipe: dict[str, Any]
    classes: list[str]
    inputs: Inputs
    max_side: int
    """Pictures were at most this long in training, and are decoded to it for prediction."""
    threshold: float = 0.25
    """The confidence above which a box counts as a detection; chosen on the val splits."""
    calibration: tuple[float, float] = (1.0, 0.0)
    """Slope and offset on the logit of a box's confidence; fitted on the val splits."""
    runtime: Literal["torch", "onnx"] = "torch"
    """A torch model has `weights.safetensors`; an ONNX one has `<graph>.onnx`."""
    precision: Literal["fp32", "fp16", "int8"] = "fp32"
    weights_hash: str = ""
    """Of the trained weights. An export keeps its original's."""
    parameters: int = 0
    stages: int = 1
    facts: dict[str, Any] = Field(default_factory=dict)
    """The family's own, from `Network.facts`."""
    data_hash: str
    cameras: list[str]
    """`camera_hash` of every camera that it was trained on."""

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        if not path.is_file():
            raise TraplineError(f"{folder} has no {MANIFEST}. Name a model folder, such as out/arms/dinov2/model.")
        try:
            return cls.model_validate(read_json(path))
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"]))
            raise TraplineError(
                f"{path} is damaged or from a newer trapline (at '{field}'). Upgrade trapline or copy the model again."
            ) from error

    def save(self, folder: Path) -> None:
        write_json(folder / MANIFEST, self.model_dump(mode="json"))

    @property
    def labels(self) -> list[str]:
        """All that it can call a box."""
        return [*self.classes, UNKNOWN] if self.inputs.crops else self.classes

    def trained_on(self, camera_id: str) -> bool:
        return camera_hash(camera_id) in self.cameras


def camera_hash(camera_id: str) -> str:
    return digest("camera", camera_id)[:16]
