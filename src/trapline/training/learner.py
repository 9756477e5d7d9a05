"""One lesson as a Lightning module: its steps, its averaged weights and its checkpoint."""

import copy
import io
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch.utils.data import DataLoader

from trapline.errors import TraplineError
from trapline.hardware import cores, keep_freed_memory
from trapline.models.network import Lesson
from trapline.progress import progress
from trapline.store import Store
from trapline.training.batches import EpochOrder, Examples

Weights = dict[str, torch.Tensor]
EpochListener = Callable[[int, dict[str, float]], None]
CHECKPOINT_SHARE = 0.03
"""The most of training's time that goes into saving checkpoints."""


@dataclass(frozen=True)
class Checkpoint:
    store: Store
    key: str


@dataclass(frozen=True)
class Validation:
    score: Callable[[], float | None]
    """Of the network as it stands, on the val splits."""
    every: int


class Learner(LightningModule):
    """Ends with the weights to keep in its lesson: the average, or the average that scored best on validation."""

    def __init__(
        self,
        lesson: Lesson,
        seed: int,
        first_step: int,
        checkpoint: Checkpoint | None,
        validation: Validation | None,
        on_epoch: EpochListener | None,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.lesson, self.seed, self.first_step = lesson, seed, first_step
        self.checkpoint, self.validation, self.on_epoch = checkpoint, validation, on_epoch
        self.history: list[dict[str, Any]] = []
        self.average: Weights = {}
        self.best: Weights = {}
        self.updates = 0
        self._optimizer_state = None
        self._next_save = 0.0
        if checkpoint and (saved := checkpoint.store.get(checkpoint.key)):
            state = torch.load(io.BytesIO(saved), map_location="cpu", weights_only=True)
            self.load_state_dict(state["learner"])
            self._optimizer_state = state["optimizer"]
        self.first_epoch = len(self.history)

    def get_extra_state(self) -> dict[str, Any]:
        """Part of `state_dict`, which also carries the result back from DDP's processes."""
        return {"history": self.history, "average": self.average, "best": self.best, "updates": self.updates}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def keep_best(self) -> None:
        self.lesson.load_state_dict(self.best or self.average, strict=False)

    def train_dataloader(self) -> DataLoader[Any]:
        processes = self.trainer.world_size
        workers = min(8, cores() // processes - 1) if self.device.type == "cuda" else 0
        # A spawned worker gets a pickled lesson, and Windows can't pickle tensors on a GPU.
        lesson = copy.deepcopy(self.lesson).cpu() if workers > 0 else self.lesson
        return DataLoader(
            Examples(lesson, self.seed),
            batch_size=max(1, lesson.batch_size // processes),
            sampler=EpochOrder(len(lesson), self.seed, self.first_epoch, self.global_rank, processes),
            collate_fn=lesson.collate,
            num_workers=max(0, workers),
            persistent_workers=workers > 0,
            pin_memory=self.device.type == "cuda",
            generator=torch.Generator(),  # Or the loader would draw from the stream that dropout uses.
        )

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimizer = self.lesson.optimizer()
        if self._optimizer_state:
            optimizer.load_state_dict(self._optimizer_state)
        return optimizer

    def on_train_start(self) -> None:
        keep_freed_memory()
        self._live = {name: value for name, value in self.lesson.state_dict().items() if value.is_floating_point()}
        self.average = {
            name: self.average.get(name, value).to(self.device, copy=True) for name, value in self._live.items()
        }
        steps = int(self.trainer.num_training_batches) * (self.lesson.epochs - self.first_epoch)
        self._bar = progress(None, f"Training {self.lesson.name}", total=steps, unit="batch")
        self._bar.disable = not self.trainer.is_global_zero

    def on_train_epoch_start(self) -> None:
        torch.manual_seed(hash((self.seed, len(self.history), self.global_rank)))
        self._losses: list[dict[str, torch.Tensor]] = []

    def training_step(self, batch: Any, index: int) -> None:
        optimizer, steps = self.trainer.optimizers[0], int(self.trainer.num_training_batches)
        due = self.lesson.schedule(optimizer, len(self.history) * steps + index, steps)
        losses = self.lesson(batch)
        self.manual_backward(sum(losses.values()))  # type: ignore[arg-type]
        self._losses.append({name: loss.detach().float() for name, loss in losses.items()})
        # No gradient crosses the end of an epoch, so a checkpoint holds all there is.
        if due or index == steps - 1:
            torch.nn.utils.clip_grad_norm_(self.lesson.parameters(), self.lesson.max_gradient_norm, foreach=True)
            optimizer.step()
            optimizer.zero_grad()
            self.updates += 1
            share = 1 - self.lesson.average_decay(self.updates)
            torch._foreach_lerp_(list(self.average.values()), list(self._live.values()), share)
        self._bar.update()

    def on_train_epoch_end(self) -> None:
        epoch, name = len(self.history), self.lesson.name
        metrics = {
            f"{name}/{term}": float(self.trainer.strategy.reduce(torch.stack([s[term] for s in self._losses]).mean()))
            for term in self._losses[0]
        }
        if not torch.tensor(list(metrics.values())).isfinite().all():
            raise TraplineError(f"The loss of {name} diverged in epoch {epoch + 1}. Lower the arm's learning rate.")
        last = epoch + 1 == self.lesson.epochs
        if self.validation and self.trainer.is_global_zero and (last or (epoch + 1) % self.validation.every == 0):
            metrics |= self._validate(self.validation)
        self.history.append({"lesson": name, "epoch": epoch, "step": self.first_step + epoch, "metrics": metrics})
        self._bar.set_postfix_str(" ".join(f"{k.split('/')[-1]} {v:.3f}" for k, v in metrics.items()), refresh=False)
        if self.trainer.is_global_zero:
            if self.checkpoint and (last or time.monotonic() >= self._next_save):
                self._save(self.checkpoint)
            if self.on_epoch:
                self.on_epoch(self.first_step + epoch, metrics)

    def on_train_end(self) -> None:
        if hasattr(self, "_bar"):
            self._bar.close()

    def _validate(self, validation: Validation) -> dict[str, float]:
        trained = copy.deepcopy(self._live)
        self.lesson.load_state_dict(self.average, strict=False)
        self.lesson.eval()
        score = validation.score()
        self.lesson.load_state_dict(trained, strict=False)
        self.lesson.train()
        if score is None:
            return {}
        if score >= max((past["metrics"].get("val/map50_95", 0) for past in self.history), default=0):
            self.best = copy.deepcopy(self.average)
        return {"val/map50_95": score}

    def _save(self, checkpoint: Checkpoint) -> None:
        started, buffer = time.monotonic(), io.BytesIO()
        torch.save({"learner": self.state_dict(), "optimizer": self.trainer.optimizers[0].state_dict()}, buffer)
        checkpoint.store.put(checkpoint.key, buffer.getvalue())
        self._next_save = started + (time.monotonic() - started) / CHECKPOINT_SHARE
