"""The recipe of an arm that is any Ultralytics detector, and the arms that ship. Importing it loads no torch."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from trapline.errors import TraplineError
from trapline.models.arm import Arm
from trapline.models.ultralytics.layout import Layout, named_layout, parse_layout
from trapline.models.yolo.recipe import IMAGENET_PRESET, YoloArm, with_default

if TYPE_CHECKING:
    from trapline.models.network import Network


def _name_or_layout(model: Any) -> Any:
    return model if isinstance(model, str) else parse_layout(model, "'model'")


class UltralyticsArm(YoloArm):
    """The defaults are Ultralytics' own, with SGD."""

    cpu_preset = IMAGENET_PRESET

    family: Literal["ultralytics"] = "ultralytics"
    epochs: int = with_default("epochs", 100)
    model: Annotated[str | Layout, BeforeValidator(_name_or_layout)] = Field(
        "yolo11n", description="An Ultralytics detector's name, or all that its YAML file holds"
    )
    scale: str | None = Field(None, description="One of the model's scales; by default its name's, or its first")
    end_to_end: bool = Field(True, description="Predict with the one-to-one head, where there is one")

    def resolved(self) -> tuple[Layout, str | None]:
        """The layout, and one of its scales if it has any."""
        layout, named = named_layout(self.model) if isinstance(self.model, str) else (self.model, None)
        scale = self.scale or named or next(iter(layout.scales), None)
        if named and scale != named:
            raise TraplineError(f"params.yaml: 'scale' is {scale}, but the model is {self.model}. Set 'scale' to null.")
        if scale and scale not in layout.scales:
            raise TraplineError(
                f"params.yaml: the model has no scale '{scale}'. Choose from: {', '.join(layout.scales) or 'null'}."
            )
        return layout, scale

    def build(self, classes: int) -> "Network":
        from trapline.models.ultralytics.network import Ultralytics

        return Ultralytics(self, classes)

    def shrunk(self) -> YoloArm:
        """Large enough for a level at stride 64."""
        return super().shrunk().model_copy(update={"image_size": 128, "rectangular": False})

    def size(self) -> tuple[float, float]:
        """Both go with the square of the first layer's channels, of which YOLO11n has 16."""
        layout, scale = self.resolved()
        width = layout.scales[scale][1] if scale else layout.width_multiple
        first = next((each for *_, arguments in layout.rows for each in arguments[:1] if isinstance(each, int)), 64)
        times = (first * width / 16) ** 2
        return 6.6 * times, 2.6 * times


ARMS: dict[str, Arm] = {"yolo11n": UltralyticsArm(), "yolo26n": UltralyticsArm(model="yolo26n")}
