"""The recipe of the R-CNN family, and the arms that ship. Importing it loads no torch."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, model_validator

from trapline.models.arm import Arm, with_preset

if TYPE_CHECKING:
    from trapline.models.network import Network

Side = Annotated[int, Field(ge=64, le=4096, multiple_of=32)]
CPU_PROPOSALS = 100
CPU_PRESET: dict[str, Any] = {
    "backbone": "resnet18.a1_in1k",
    "frozen_stages": 5,
    "frame_hw": (192, 256),
    "region_size": 64,
    "anchor_size": 16,
    "pyramid_width": 64,
    "head_width": 256,
    "regions": 64,
    "epochs": 4,
    "validate_every": 0,
    "optimizer": "adamw",
    "learning_rate": 0.001,
    "nominal_batch_size": 4,
}


class RcnnArm(Arm):
    """The backbone, rate and batch are the paper's. Where it is silent, the defaults are torchvision's."""

    family: Literal["rcnn"] = "rcnn"
    epochs: int = Field(26, ge=1)
    batch_size: int = Field(4, ge=1)
    validate_every: int = Field(1, ge=0, description="Score on the val splits every N epochs and keep the best")
    preset: Literal["cpu"] | None = Field(None, description="cpu scales down what is at its default; 100 proposals")
    kind: Literal["rcnn", "fast", "faster", "mask"] = Field("faster", description="rcnn, fast, faster or mask")
    deformable: bool = Field(False, description="The last stage's last three 3×3 convolutions learn where to sample")
    backbone: str = Field("resnet101.tv_in1k", description="A ResNet of timm")
    frozen_stages: int = Field(0, ge=0, le=5, description="Left as pretrained: 1 is the stem, 5 the whole backbone")
    frame_hw: tuple[Side, Side] = Field((768, 1024), description="The whole picture's input size")
    proposals: int = Field(1000, ge=1, le=3000, description="The most regions that are judged in a picture")
    regions: int = Field(512, ge=4, description="Of each picture, sampled for training; up to a quarter on animals")
    region_size: int = Field(224, ge=32, le=1024, description="Of kind rcnn: each region is warped to this square")
    anchor_size: int = Field(32, ge=4, description="On the pyramid's finest level; each further level doubles it")
    pyramid_width: int = Field(256, ge=8)
    head_width: int = Field(1024, ge=8)
    nms_iou: float = Field(0.3, gt=0, le=1)
    optimizer: Literal["sgd", "adamw"] = "sgd"
    learning_rate: float = Field(0.0025, gt=0)
    weight_decay: float = Field(0.0001, ge=0)
    nominal_batch_size: int = Field(32, ge=1, description="Gradients are averaged over this many images")
    flip: float = Field(0.5, ge=0, le=1)

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, recipe: Any) -> Any:
        return with_preset(cls, recipe, CPU_PRESET)

    @property
    def most_proposals(self) -> int:
        return min(self.proposals, CPU_PROPOSALS) if self.preset == "cpu" else self.proposals

    @property
    def searches(self) -> bool:
        """Whether selective search proposes the regions, and not the network."""
        return self.kind in ("rcnn", "fast")

    def build(self, classes: int) -> "Network":
        from trapline.models.rcnn.pyramid_networks import FasterRcnn, FastRcnn, MaskRcnn
        from trapline.models.rcnn.warping_network import Rcnn

        networks: dict[str, Any] = {"rcnn": Rcnn, "fast": FastRcnn, "faster": FasterRcnn, "mask": MaskRcnn}
        return networks[self.kind](self, classes)

    def shrunk(self) -> "RcnnArm":
        small = {"backbone": "test_resnet", "frame_hw": (96, 128), "region_size": 32, "regions": 32, "proposals": 50}
        narrow = {"pyramid_width": 16, "head_width": 64, "epochs": 2, "batch_size": 4}
        untrained = {"pretrained": False, "frozen_stages": 0, "preset": None}
        return self.model_copy(update=CPU_PRESET | small | narrow | untrained)

    def export_objection(self) -> str | None:
        return "Selective search is no neural network, so ONNX can't express it." if self.searches else None

    def cost(self, train_images: int, other_images: int) -> tuple[float, float]:
        named = re.search(r"\d{2,3}", self.backbone)
        depth, pixels = int(named[0]) if named else 1, self.frame_hw[0] * self.frame_hw[1]
        resnet = (0.16 * depth + 0.3) * 1e9 / 224**2  # FLOP a pixel: a line through ResNet-18, 50 and 101.
        learning = 1 if self.frozen_stages == 5 else 3
        if self.kind == "rcnn":
            region = resnet * self.region_size**2
            forward, step = region * self.most_proposals, learning * region * self.regions
        else:
            pyramid = 3 * self.pyramid_width**2 * pixels
            region = 2 * self.head_width * (49 * self.pyramid_width + self.head_width)
            masks = 2000 * self.pyramid_width**2 * self.regions * (self.kind == "mask")
            forward = resnet * pixels + pyramid + region * self.most_proposals
            step = learning * resnet * pixels + 3 * (pyramid + region * self.regions + masks)
        validations = self.epochs // self.validate_every if self.validate_every else 0
        flop = train_images * (step * self.epochs + forward) + other_images * forward * (2 + validations / 4)
        # A checkpoint holds the weights, their average, the best so far and up to two moments, in float32.
        checkpoint = (0.4e6 * depth + 60 * self.pyramid_width * self.head_width) * 4 * 5
        return flop / 1e9, checkpoint + self.searches * (train_images + other_images) * 8 * self.most_proposals


_REGULAR = {
    "rcnn": RcnnArm(kind="rcnn", proposals=2000, regions=32),
    "fast-rcnn": RcnnArm(kind="fast", proposals=2000),
    "faster-rcnn": RcnnArm(kind="faster"),
    "mask-rcnn": RcnnArm(kind="mask"),
}
ARMS: dict[str, Arm] = {
    **_REGULAR,
    **{f"deformable-{name}": arm.model_copy(update={"deformable": True}) for name, arm in _REGULAR.items()},
}
