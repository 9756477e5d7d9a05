"""The recipe of the `dinov2` family."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, model_validator

from trapline.models.arm import Arm
from trapline.models.box_loss_names import BoxLossName

if TYPE_CHECKING:
    from trapline.models.network import Network

PATCH = 14
Side = Annotated[int, Field(ge=2 * PATCH, le=1400, multiple_of=PATCH)]
_WIDTHS = {"small": 384, "base": 768, "large": 1024, "giant": 1536}


class Dinov2Arm(Arm):
    family: Literal["dinov2"] = "dinov2"
    epochs: int = Field(8, ge=1, description="Of each head")
    batch_size: int = Field(8, ge=1)
    validate_every: int = Field(0, ge=0, le=0, description="0, as only the finished model can be scored")
    backbone: str = Field("vit_small_patch14_reg4_dinov2.lvd142m", description="A DINOv2 model of timm")
    frame_hw: tuple[Side, Side] = Field((336, 448), description="The whole picture's input size")
    frame_blocks: int = Field(8, ge=1, description="Transformer blocks that the frame passes")
    crop: Side = Field(252, description="The input size of the second look at each box")
    crop_blocks: int = Field(12, ge=1, description="Transformer blocks that a crop passes")
    crops_per_box: int = Field(2, ge=1, description="Shifted and mirrored crops of each training box")
    head_width: int = Field(48, ge=8)
    learning_rate: float = Field(0.003, gt=0)
    box_loss: BoxLossName = "giou"
    unknown_share: float = Field(
        0.03, ge=0, le=0.5, description="Of known species' animals on new cameras, may come out unknown; 0 is off"
    )
    sequence_weight: float = Field(1, ge=0, description="How far a burst's frames vote on the species; 0 is off")

    @model_validator(mode="after")
    def _frame_is_no_deeper(self) -> "Dinov2Arm":
        if self.frame_blocks > self.crop_blocks:
            raise ValueError("frame_blocks is more than crop_blocks")
        return self

    def build(self, classes: int) -> "Network":
        from trapline.models.dinov2.network import Dinov2Network

        return Dinov2Network(self, classes)

    def shrunk(self) -> "Dinov2Arm":
        small = {"frame_hw": (126, 168), "crop": 70, "frame_blocks": 1, "crop_blocks": 1, "head_width": 32}
        return self.model_copy(update={**small, "pretrained": False, "epochs": 4})

    def cost(self, train_images: int, other_images: int) -> tuple[float, float]:
        width = next((width for size, width in _WIDTHS.items() if size in self.backbone), _WIDTHS["small"])
        crops = train_images * (self.crops_per_box + 1.5) * 0.8 + other_images * 1.8
        gflop = stored = 0.0
        for count, tokens, blocks in (
            (train_images + other_images, self.frame_hw[0] * self.frame_hw[1] / PATCH**2, self.frame_blocks),
            (crops, (self.crop / PATCH) ** 2, self.crop_blocks),
        ):
            backbone = blocks * tokens * (24 * width**2 + 4 * tokens * width)
            head = self.epochs * tokens * 12 * self.head_width * (width + 28 * self.head_width)
            gflop += count * (backbone + head) / 1e9
            stored += count * tokens * width * 2
        return gflop, stored


ARMS: dict[str, Arm] = {"dinov2": Dinov2Arm()}
