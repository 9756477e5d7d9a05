"""How the two graphs are trained, one after the other."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import box_iou

from trapline.data.preprocessing import letterbox
from trapline.models.box_losses import BoxLoss
from trapline.models.dinov2.lesson import MIN_STEPS, warm_cosine
from trapline.models.dinov2.views import on_background
from trapline.models.edge.arm import EdgeArm
from trapline.models.edge.graphs import CropGraph, FrameGraph, first_layers
from trapline.models.edge.hints import Hints, hints
from trapline.models.edge.network import EdgeNetwork
from trapline.models.edge.scenes import Scenes
from trapline.models.network import Lesson, TrainingSet
from trapline.models.rounding import rounding_lessons
from trapline.progress import progress

_BACKGROUND_SHARE = 0.2
_MOST_SEARCHED = 300
"""Pictures that are searched for false alarms, for each 1,000 boxes."""
_TEACHERS_SHARE = 0.4
"""Of a crop's target; the rest is its label."""
_HINT_WEIGHT = 2.0


def course(network: EdgeNetwork, data: TrainingSet) -> Iterator[Lesson]:
    arm, device = network.arm, network.crop.pooling.device
    if data.teacher:
        data.teacher.to(device)
    taught = hints(data)
    scenes = Scenes(data, taught.silhouettes)
    yield (lesson := FrameLesson(network.frame, arm, scenes))
    yield from rounding_lessons(network, lesson, arm.qat_epochs)
    torch.manual_seed(data.seed)  # The new lesson's weights must not depend on whether training was resumed.
    yield (second := CropLesson(network, scenes, taught, false_alarms(network, data, len(scenes.boxes))))
    yield from rounding_lessons(network, second, arm.qat_epochs)


@torch.no_grad()
def false_alarms(network: EdgeNetwork, data: TrainingSet, boxes: int) -> list[tuple[int, np.ndarray]]:
    """Examples, each with the frame graph's best box that touches no animal."""
    originals = [index for index, example in enumerate(data.examples) if not example.augmented]
    chosen = np.random.default_rng(data.seed).permutation(originals)[: _MOST_SEARCHED * (1 + boxes // 1000)]
    alarms = []
    for index in progress(chosen, "Finding false alarms"):
        example = data.examples[index]
        view = letterbox(data.pictures.read(example.file), network.arm.frame_hw)
        pixels = torch.from_numpy(view.pixels[None]).to(network.crop.pooling.device)
        found, scores = (part[0].cpu().numpy() for part in network.frame(pixels))
        found = view.to_picture(found)[np.argsort(-scores[:, 0])]
        alarms += [(int(index), box) for box in found[on_background(found, example)][:1]]
    return alarms


class _GraphLesson(Lesson):
    """A pretrained backbone learns more slowly than its heads, and its first stages not at all."""

    def __init__(self, graph: FrameGraph | CropGraph, arm: EdgeArm, scenes: Scenes) -> None:
        super().__init__()
        self.graph, self.arm, self.scenes = graph, arm, scenes
        self.epochs, self.batch_size = arm.epochs, arm.batch_size
        self.box_loss = BoxLoss(arm.box_loss)
        for layer in first_layers(graph.backbone):
            layer.requires_grad_(not arm.pretrained)

    def train(self, mode: bool = True) -> "_GraphLesson":
        super().train(mode)
        # Statistics of a few cameras' pictures would not hold for the next camera, so the pretrained ones stay.
        if self.arm.pretrained:
            self.graph.backbone.eval()
        return self

    def collate(self, examples: list[Any]) -> Any:
        pixels, truths, *others = zip(*examples, strict=True)
        boxes = [torch.from_numpy(truth).float() for truth in truths]
        return torch.from_numpy(np.stack(pixels)), boxes, *map(torch.tensor, others)

    def optimizer(self) -> torch.optim.Optimizer:
        backbone = [value for value in self.graph.backbone.parameters() if value.requires_grad]
        heads = [value for name, value in self.named_parameters() if not name.startswith("graph.backbone.")]
        share = self.arm.backbone_rate if self.arm.pretrained else 1
        groups: list[dict[str, Any]] = [{"params": backbone, "share": share}, {"params": heads, "share": 1}]
        return torch.optim.AdamW(groups, weight_decay=0.02, fused=True)

    def schedule(self, optimizer: torch.optim.Optimizer, step: int, steps_per_epoch: int) -> bool:
        for group in optimizer.param_groups:
            group["lr"] = self.arm.learning_rate * group["share"] * warm_cosine(step, steps_per_epoch * self.epochs)
        return True

    def average_decay(self, updates: int) -> float:
        return 1 - 8 / (updates + 8)


class FrameLesson(_GraphLesson):
    name = "frames"

    def __len__(self) -> int:
        return max(len(self.scenes.examples), MIN_STEPS * self.batch_size)

    def example(self, index: int, epoch: int, rng: np.random.Generator) -> Any:
        return self.scenes.frame(index % len(self.scenes.examples), self.arm.frame_hw, rng)

    def forward(self, batch: Any) -> dict[str, Tensor]:
        pixels, truths = batch
        return self.graph.head.losses(self.graph.maps(pixels), truths, self.box_loss)


class CropLesson(_GraphLesson):
    name = "crops"
    graph: CropGraph
    targets: Tensor
    descriptions: Tensor

    def __init__(self, network: EdgeNetwork, scenes: Scenes, taught: Hints, alarms: list[tuple[int, Any]]) -> None:
        super().__init__(network.crop, network.arm, scenes)
        self.crops, self.alarms, self.batch_size = network.crops, alarms, 2 * network.arm.batch_size
        labels = np.concatenate([example.class_ids for example in scenes.examples])
        outputs = self.graph.species.out_features
        targets = np.eye(outputs)[[*labels, -1]]
        if taught.species is not None:
            targets[:-1, :-1] += _TEACHERS_SHARE * (taught.species - targets[:-1, :-1])
        descriptions = np.zeros((len(labels), 1)) if taught.descriptions is None else taught.descriptions
        self.hint_weight = 0 if taught.descriptions is None else _HINT_WEIGHT
        self.register_buffer("targets", torch.tensor(targets).float(), persistent=False)
        self.register_buffer("descriptions", torch.tensor(descriptions).float(), persistent=False)
        self.imitation = nn.Linear(self.graph.species.in_features, descriptions.shape[1])
        # A new camera has its own mix of species, so the training mix is partly evened out.
        self._chances = np.cumsum(np.bincount(labels)[labels] ** -0.5)

    def __len__(self) -> int:
        return max(round(len(self._chances) / (1 - _BACKGROUND_SHARE)), MIN_STEPS * self.batch_size)

    def example(self, index: int, epoch: int, rng: np.random.Generator) -> Any:
        """Pixels, the box in them, and its row; or no box and -1."""
        if self.alarms and rng.random() < _BACKGROUND_SHARE:
            alarm = self.alarms[rng.integers(len(self.alarms))]
            return self.scenes.background(*alarm, self.crops, rng), np.empty((0, 4)), -1
        row = int(np.searchsorted(self._chances, rng.random() * self._chances[-1]))
        return *self.scenes.animal(row, self.crops, rng), row

    def forward(self, batch: Any) -> dict[str, Tensor]:
        pixels, truths, rows = batch
        maps = self.graph.maps(pixels)
        own = F.dropout(self.graph.describe(maps), 0.2, self.training)
        likeness = F.cosine_similarity(self.imitation(own), self.descriptions[rows])
        boxes, marks = self.graph.head(maps)
        overlaps = torch.stack([box_iou(box[None], truth).sum() for box, truth in zip(boxes, truths, strict=True)])
        return self.graph.head.losses_of(boxes, marks, truths, self.box_loss) | {
            "quality": F.binary_cross_entropy_with_logits(
                self.graph.quality(own)[:, 0], overlaps.detach().nan_to_num()
            ),
            "species": F.cross_entropy(self.graph.species(own), self.targets[rows]),
            "hint": self.hint_weight * ((1 - likeness) * (rows >= 0)).mean(),
        }
