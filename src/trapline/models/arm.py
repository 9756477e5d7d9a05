"""An arm: one named model recipe. Importing it loads no torch."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from pydantic import Field

from trapline.section import Section

if TYPE_CHECKING:
    from trapline.models.network import Network


class Arm(Section, ABC):
    """What every family's recipe has. A family subclasses it with its own settings."""

    family: str
    epochs: int = Field(ge=1)
    batch_size: int = Field(ge=1)
    pretrained: bool | str = Field(True, description="true downloads weights, false starts from random, or a file")
    validate_every: int = Field(0, ge=0, description="Score on the val splits every N epochs and keep the best")
    teacher: str | None = Field(None, description="An arm that trains first, and labels unreviewed images for this one")

    @abstractmethod
    def build(self, classes: int) -> "Network":
        """The network with random weights. Opens no file and no connection."""

    @abstractmethod
    def shrunk(self) -> "Arm":
        """The same kind of model, small enough to train in seconds and with no download."""

    @abstractmethod
    def cost(self, train_images: int, other_images: int) -> tuple[float, float]:
        """Roughly the GFLOP to train, evaluate, audit and export, and the bytes that it adds to the store."""

    def export_objection(self) -> str | None:
        """Why its graphs can't be ONNX, if they can't. It is said before training, and `predict` uses the weights."""
        return None


def with_preset(kind: type[Arm], recipe: Any, preset: dict[str, Any]) -> Any:
    """A recipe that says `preset: cpu`, with the preset's values for whatever is still at its default."""
    if not isinstance(recipe, dict) or recipe.get("preset") != "cpu":
        return recipe

    def is_default(key: str) -> bool:
        value = recipe.get(key, default := kind.model_fields[key].default)
        return default == (tuple(value) if isinstance(value, list) else value)  # YAML has no tuples.

    return recipe | {key: value for key, value in preset.items() if is_default(key)}
