"""What a pipeline run is, as far as MLflow is concerned. Plain data, so that it can pass between processes."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ArmPlan:
    params: dict[str, Any]
    training: str
    """Hashes the data and the settings that the arm is trained by. On a GPU, these give new weights each time."""


@dataclass(frozen=True)
class RunPlan:
    model: str
    key: str
    """Hashes data, parameters and code. The same key finds the same run."""
    params: dict[str, Any]
    tags: dict[str, str]
    arms: dict[str, ArmPlan]
    quick: bool = False
