"""What the four networks share: regions are proposed, and then each is named and its box refined."""

from abc import abstractmethod
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torchvision.models.detection.roi_heads import RoIHeads

from trapline.models.manifest import Inputs
from trapline.models.network import Lesson, Network, TrainingSet
from trapline.models.rcnn.arm import RcnnArm
from trapline.models.rcnn.lesson import RcnnLesson, Target
from trapline.models.rcnn.resnet import ResNet
from trapline.models.rcnn.search import SelectiveSearch
from trapline.store import Store

_ON_AN_ANIMAL, _ANIMAL_SHARE = 0.5, 0.25


class TwoStage(Network):
    """It is its own frame graph. As in torchvision, boxes are in pixels and class 0 is the background."""

    extent: Tensor

    def __init__(self, arm: RcnnArm) -> None:
        super().__init__()
        self.arm = arm
        self.inputs = Inputs(frame_hw=arm.frame_hw, nms_iou=arm.nms_iou)
        self.backbone = nn.ModuleDict({"body": ResNet(arm)})
        self.search = SelectiveSearch(arm.most_proposals)
        self.roi_heads = RoIHeads(
            *(None,) * 3,
            fg_iou_thresh=_ON_AN_ANIMAL,
            bg_iou_thresh=_ON_AN_ANIMAL,
            batch_size_per_image=arm.regions,
            positive_fraction=_ANIMAL_SHARE,
            # The rest is for its own suppression, whose place `Detector` takes.
            **dict.fromkeys(("bbox_reg_weights", "score_thresh", "nms_thresh", "detections_per_img")),
        )
        self.register_buffer("extent", torch.tensor(arm.frame_hw[::-1] * 2, dtype=torch.float32), persistent=False)
        self.audit_layer = "backbone.body.layer4"

    @property
    def body(self) -> ResNet:
        return self.backbone["body"]  # type: ignore[return-value]

    @abstractmethod
    def losses(self, pixels: Tensor, targets: list[Target]) -> dict[str, Tensor]: ...

    def graphs(self) -> dict[str, nn.Module]:
        return {"frame": self}

    def load_pretrained(self, source: bool | str) -> None:
        self.body.load_pretrained(source)

    def stages(self) -> int:
        return 2

    def use_store(self, store: Store) -> None:
        self.search.store = store

    def lessons(self, data: TrainingSet) -> Iterator[Lesson]:
        yield RcnnLesson(self, data)

    def searched(self, pixels: Tensor) -> list[Tensor]:
        return [torch.tensor(self.search(one)).to(self.extent) for one in pixels.detach().byte().cpu().numpy()]

    def candidates(self, regions: Tensor, logits: Tensor, deltas: Tensor) -> tuple[Tensor, Tensor]:
        """One picture's rows of the frame graph. A region's box is the one for its likeliest species."""
        scores = logits.float().softmax(dim=1)[:, 1:]
        columns = 4 * scores.argmax(dim=1, keepdim=True) + torch.tensor([4, 5, 6, 7], device=deltas.device)
        return self.roi_heads.box_coder.decode_single(deltas.float().gather(1, columns), regions) / self.extent, scores


def batched(pictures: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """A picture with fewer candidates than another is filled up with empty ones."""
    boxes, scores = zip(*pictures, strict=True)
    return tuple(nn.utils.rnn.pad_sequence(list(each), batch_first=True) for each in (boxes, scores))  # type: ignore[return-value]
