"""The recipe of the `edge` family."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from trapline.models.arm import Arm
from trapline.models.box_loss_names import BoxLossName

if TYPE_CHECKING:
    from trapline.models.network import Network

Side = Annotated[int, Field(ge=64, le=2048, multiple_of=32)]
_FRAME_GFLOP, _CROP_GFLOP = 18e-6, 48e-6
"""For a pixel, in the time of a matrix product: thin convolutions keep a processor far less busy."""
_CHECKPOINT_BYTES = 70e6


class EdgeArm(Arm):
    family: Literal["edge"] = "edge"
    epochs: int = Field(10, ge=1, description="Of each of its two networks")
    batch_size: int = Field(8, ge=1, description="Frames; twice as many crops")
    validate_every: int = Field(0, ge=0, le=0, description="0, as only the finished model can be scored")
    teacher: str | None = Field("dinov2", description="The arm that it learns from, which trains first")
    frame_backbone: str = Field("mobilenetv4_conv_small.e2400_r224_in1k", description="The timm model that finds boxes")
    frame_hw: tuple[Side, Side] = Field((288, 384), description="The whole picture's input size")
    crop_backbone: str = Field("efficientnet_lite0.ra_in1k", description="The timm model that looks at each box")
    crop: Side = Field(192, description="The input size of that look")
    head_width: int = Field(48, ge=8)
    learning_rate: float = Field(0.003, gt=0, description="Of the heads")
    backbone_rate: float = Field(0.04, ge=0, description="A pretrained backbone's share of that rate")
    box_loss: BoxLossName = "giou"
    qat_epochs: int = Field(1, ge=0, description="Further epochs with INT8's rounding")
    sequence_weight: float = Field(1, ge=0, description="How far a burst's frames vote on the species; 0 is off")

    def build(self, classes: int) -> "Network":
        from trapline.models.edge.network import EdgeNetwork

        return EdgeNetwork(self, classes)

    def shrunk(self) -> "EdgeArm":
        tiny = {"frame_backbone": "test_efficientnet", "crop_backbone": "test_efficientnet", "head_width": 32}
        small = {"frame_hw": (96, 128), "crop": 64, "pretrained": False}
        return self.model_copy(update=tiny | small | {"epochs": 2, "qat_epochs": min(self.qat_epochs, 1)})

    def cost(self, train_images: int, other_images: int) -> tuple[float, float]:
        forward = _FRAME_GFLOP * self.frame_hw[0] * self.frame_hw[1] + 1.3 * _CROP_GFLOP * self.crop**2
        return forward * (3 * train_images * (self.epochs + self.qat_epochs) + 2 * other_images), _CHECKPOINT_BYTES


ARMS: dict[str, Arm] = {"edge": EdgeArm()}
