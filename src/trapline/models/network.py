"""The contract of a model family: its network, what it learns from, and where to look inside it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from trapline.data.pictures import Pictures
from trapline.models.manifest import Inputs
from trapline.store import Store

Window = tuple[float, float, float, float]
"""Corners as shares of a frame. They may lie outside it."""


@dataclass(frozen=True)
class Example:
    """One training image."""

    file: str
    xyxy_norm: np.ndarray
    class_ids: np.ndarray
    sequence: str
    augmented: bool
    camera: str
    night: bool
    masks: tuple[str | None, ...] = ()
    """For each box, as `data.masks` encodes them; empty if the data has none at all."""


@dataclass(frozen=True)
class TrainingSet:
    examples: list[Example]
    """Images whose every animal has a box, empty frames included."""
    pictures: Pictures
    seed: int
    scratch: Path | None = None
    """Where a family may keep large files while it trains; by default the system's place for them."""
    teacher: "Network | None" = None
    """The trained network of the arm's `teacher`, with the same classes."""


class Lesson(nn.Module, ABC):
    """One fit by the training loop. Its submodules are what gets trained; it must pickle, for workers and DDP."""

    name: str
    epochs: int
    batch_size: int
    max_gradient_norm: float = 10.0

    @abstractmethod
    def __len__(self) -> int:
        """Examples in an epoch."""

    @abstractmethod
    def example(self, index: int, epoch: int, rng: np.random.Generator) -> Any:
        """One example. `rng` depends on the seed, the epoch and the index alone, so a resumed run sees the same."""

    def collate(self, examples: list[Any]) -> Any:
        return torch.utils.data.default_collate(examples)

    @abstractmethod
    def forward(self, batch: Any) -> dict[str, torch.Tensor]:
        """The named terms of the loss, which the loop adds up and records."""

    @abstractmethod
    def optimizer(self) -> torch.optim.Optimizer: ...

    @abstractmethod
    def schedule(self, optimizer: torch.optim.Optimizer, step: int, steps_per_epoch: int) -> bool:
        """Set the rates for this batch, from its number alone. False accumulates its gradient into the next."""

    def average_decay(self, updates: int) -> float:
        """The weight of the past in the moving average of the weights that is kept. 0 keeps the last step."""
        return 0.0


class Network(nn.Module, ABC):
    """A detector, as one or two graphs that include their decoding. Both take uint8 pixels, N × H × W × 3.

    `frame` sees the letterboxed picture. It returns candidates: boxes (N × K × 4, corners as shares of its input)
    and scores (N × K × classes, or N × K × 1 where a crop graph names the species).
    `crop`, if there is one, sees a square around a candidate. It returns the refined box (N × 4), the chance that
    it holds anything (N), the species' probabilities (N × classes), and the chance that it is none of them (N).
    """

    inputs: Inputs
    audit_layer: str
    """The submodule of the frame graph, with an N × C × H × W output, where Grad-CAM looks by default."""
    precisions: tuple[str, ...] = ("fp32",)
    """The exports that it gets, unless `export.precisions` names others."""

    @abstractmethod
    def graphs(self) -> dict[str, nn.Module]: ...

    def quick_graphs(self) -> dict[str, nn.Module]:
        """What INT8 is made from. They take one picture at a time, and may leave out weak candidates to save work."""
        return self.graphs()

    def unrounded(self) -> list[nn.Module]:
        """Convolutions, or modules that hold some, that stay in float in INT8 and in the training for it."""
        return []

    @abstractmethod
    def load_pretrained(self, source: bool | str) -> None:
        """Start from the family's published weights (True) or from a file."""

    @abstractmethod
    def lessons(self, data: TrainingSet) -> Iterator[Lesson]:
        """What to fit, in order. Each is trained before the next is asked for."""

    def audit_layer_for(self, candidate: int) -> str:
        """The last layer that a candidate depends on."""
        return self.audit_layer

    def audit_passes(self, pixels: torch.Tensor, candidates: Sequence[int]) -> Iterator[tuple[torch.Tensor, Window]]:
        """Of one frame: each candidate's scores, with their gradients, and the part that the audit layer's map covers.

        A network whose layers see regions, and never the frame, runs each candidate's region alone.
        """
        _, scores = self.graphs()["frame"](pixels)
        for candidate in candidates:
            yield scores[0, candidate], (0, 0, 1, 1)

    def named_layers(self) -> dict[str, str]:
        """Further submodules whose feature maps the audit shows, by caption."""
        return {}

    def held_out_species(self) -> dict[str, np.ndarray]:
        """After training: boxes × classes for each original training file, from classifiers that never saw it."""
        return {}

    def stages(self) -> int:
        """2 if it first finds regions, and then takes a second look at each."""
        return 2 if self.inputs.crops else 1

    def facts(self) -> dict[str, Any]:
        """After training: what it found out or had to assume, as JSON values for the manifest."""
        return {}

    def use_store(self, store: Store) -> None:
        """Offer a place to keep what is costly and does not change with training."""
