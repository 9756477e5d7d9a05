"""How the R-CNN family is trained: end to end, with a warm-up and two drops of the rate."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from trapline.data import masks
from trapline.data.boxes import area, mirrored, to_norm, to_px
from trapline.data.preprocessing import View, letterbox
from trapline.models.network import Example, Lesson, TrainingSet
from trapline.progress import progress

if TYPE_CHECKING:
    from trapline.models.rcnn.two_stage import TwoStage

Target = dict[str, Tensor]
"""One picture's `boxes`, `labels` and `masks`, as torchvision takes them, and the `proposals` of selective search."""
_DROPS = (16 / 26, 22 / 26)
"""The shares of training after which the rate falls to a tenth."""
_WARMUP_SHARE, _LONGEST_WARMUP = 0.05, 1000


class RcnnLesson(Lesson):
    name = "rcnn"

    def __init__(self, network: "TwoStage", data: TrainingSet) -> None:
        super().__init__()
        self.network, self.examples, self.pictures = network, data.examples, data.pictures
        self.arm = arm = network.arm
        self.epochs, self.batch_size = arm.epochs, arm.batch_size
        self.accumulation = max(round(arm.nominal_batch_size / arm.batch_size), 1)
        searched = progress(self.examples, "Selective search") if arm.searches else ()
        self.proposals = [network.search(self._view(example).pixels) for example in searched]

    def __len__(self) -> int:
        return len(self.examples)

    def example(self, index: int, epoch: int, rng: np.random.Generator) -> Any:
        example = self.examples[index]
        view = self._view(example)
        pixels, xyxy_px = view.pixels, to_px(view.from_picture(example.xyxy_norm), view.pixels).astype(np.float32)
        rows = np.flatnonzero(area(xyxy_px) > 0)
        target = {"boxes": xyxy_px[rows], "labels": example.class_ids[rows] + 1}
        if self.arm.searches:
            target["proposals"] = self.proposals[index].astype(np.float32)
        if self.arm.kind == "mask":
            drawn = example.masks or (None,) * len(xyxy_px)
            pasted = [masks.pasted(drawn[row] or masks.ELLIPSE, xyxy_px[row], self.arm.frame_hw) for row in rows]
            target["masks"] = np.array(pasted, np.uint8).reshape(-1, *self.arm.frame_hw)
        if rng.random() < self.arm.flip:
            pixels, target = pixels[:, ::-1], _mirrored(target, pixels)
        return pixels, target

    def collate(self, examples: list[Any]) -> Any:
        pixels, targets = zip(*examples, strict=True)
        tensors = [{name: torch.tensor(values) for name, values in target.items()} for target in targets]
        return torch.from_numpy(np.stack(pixels)), tensors

    def forward(self, batch: Any) -> dict[str, Tensor]:
        losses = self.network.losses(*batch)
        # The gradient is averaged over the batches of a step. The value stays that of one.
        return {
            name.removeprefix("loss_"): loss.detach() + (loss - loss.detach()) / self.accumulation
            for name, loss in losses.items()
        }

    def optimizer(self) -> torch.optim.Optimizer:
        arm, trained = self.arm, [value for value in self.parameters() if value.requires_grad]
        if arm.optimizer == "sgd":
            return torch.optim.SGD(trained, arm.learning_rate, momentum=0.9, weight_decay=arm.weight_decay)
        return torch.optim.AdamW(trained, arm.learning_rate, weight_decay=arm.weight_decay, foreach=True)

    def schedule(self, optimizer: torch.optim.Optimizer, step: int, steps_per_epoch: int) -> bool:
        steps = self.epochs * steps_per_epoch
        warm = min(1, (step + 1) / min(_WARMUP_SHARE * steps, _LONGEST_WARMUP * self.accumulation))
        for group in optimizer.param_groups:
            group["lr"] = self.arm.learning_rate * warm * 0.1 ** sum(step >= drop * steps for drop in _DROPS)
        return (step % steps_per_epoch + 1) % self.accumulation == 0

    def _view(self, example: Example) -> View:
        return letterbox(self.pictures.read(example.file), self.arm.frame_hw)


def _mirrored(target: dict[str, np.ndarray], pixels: np.ndarray) -> dict[str, np.ndarray]:
    flipped = {"masks": target["masks"][..., ::-1].copy()} if "masks" in target else {}
    for name in {"boxes", "proposals"} & target.keys():
        flipped[name] = to_px(mirrored(to_norm(target[name], pixels)), pixels).astype(np.float32)
    return target | flipped
