"""The recipe of a YOLOv6 arm, and the arms that ship. Importing it loads no torch."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field, model_validator

from trapline.models.arm import Arm
from trapline.models.box_loss_names import BoxLossName
from trapline.models.yolo.recipe import YoloArm, with_default

if TYPE_CHECKING:
    from trapline.models.network import Network

_N_WIDTH = 0.25
_N_SIZE = {3: (11.4, 4.7), 2: (9.9, 4.4)}
"""GFLOP at 640 px and million parameters, by heads."""


class Yolov6Arm(YoloArm):
    """The defaults are the RepACID paper's recipe and its baseline, and YOLOv6's own where it is silent."""

    cpu_preset: ClassVar[dict[str, Any]] = {
        "width": 0.125,
        "depth": 0.25,
        "image_size": 256,
        "rectangular": True,
        "epochs": 40,
        "search_epochs": 5,
        "validate_every": 10,
        "nominal_batch_size": 16,
        "warmup_epochs": 1.0,
        "learning_rate": 0.01,
        "mosaic": 0.0,
        "zoom": 0.25,
    }

    family: Literal["yolov6"] = "yolov6"
    pretrained: bool | str = Field(False, description="true or a file gives a timm `backbone` its weights")
    epochs: int = with_default("epochs", 300)
    validate_every: int = with_default("validate_every", 5)
    learning_rate: float = with_default("learning_rate", 0.02)
    cosine: bool = with_default("cosine", True)
    close_mosaic: int = with_default("close_mosaic", 15)
    box_loss: BoxLossName = "siou"
    width: float = Field(_N_WIDTH, gt=0, le=1, description="Of the channels: YOLOv6-N has 0.25, and S has 0.5")
    depth: float = Field(1.0, gt=0, le=3, description="The blocks in each stage, as a share of YOLOv6-N's")
    block: Literal["repvgg", "repacid"] = Field("repvgg", description="The backbone's; the neck's is repvgg")
    heads: int = Field(3, ge=2, le=3, description="2 leaves out the head at stride 8, and its part of the neck")
    dfl: bool = Field(False, description="Predict each side of a box as a distribution")
    anchors: int = Field(3, ge=0, description="For each head, fitted to the boxes. They only aid the training")
    rep_optimizer: bool = Field(False, description="Train the plain network by the RepACID optimiser, not branches")
    search_epochs: int = Field(100, ge=1, description="Of the Hyper-Search for that optimiser's scales")

    @model_validator(mode="after")
    def _rep_optimizer_is_sgd(self) -> "Yolov6Arm":
        if self.rep_optimizer and self.optimizer != "sgd":
            raise ValueError("rep_optimizer follows the branches only under SGD. Set 'optimizer' to sgd")
        return self

    def build(self, classes: int) -> "Network":
        from trapline.models.yolov6.network import Yolov6

        return Yolov6(self, classes)

    def shrunk(self) -> YoloArm:
        return super().shrunk().model_copy(update={"search_epochs": 1})

    def size(self) -> tuple[float, float]:
        gflop, million_parameters = _N_SIZE[self.heads]
        share = (self.width / _N_WIDTH) ** 2 * (1 + 2 * self.depth) / 3
        return gflop * share, million_parameters * share

    def cost(self, train_images: int, other_images: int) -> tuple[float, float]:
        """Branches count as more epochs of the plain network."""
        branches = 1.6 if self.block == "repacid" else 1.1
        epochs = self.epochs + self.search_epochs if self.rep_optimizer else round(self.epochs * branches)
        return YoloArm.cost(self.model_copy(update={"epochs": epochs}), train_images, other_images)


_REPACID: dict[str, Any] = {"block": "repacid", "heads": 2, "anchors": 2, "box_loss": "ciou", "dfl": True}
ARMS: dict[str, Arm] = {
    "yolov6n": Yolov6Arm(),
    "repacid": Yolov6Arm(**_REPACID),
    "repacid-opt": Yolov6Arm(**_REPACID, rep_optimizer=True),
}
