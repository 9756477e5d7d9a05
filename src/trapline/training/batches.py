"""A lesson's examples in an order, and with an augmentation, that the seed and the epoch alone decide."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch.utils.data import Dataset, Sampler

from trapline.models.network import Lesson


class Examples(Dataset[Any]):
    def __init__(self, lesson: Lesson, seed: int) -> None:
        self.lesson, self.seed = lesson, seed

    def __getitem__(self, place: tuple[int, int]) -> Any:
        epoch, index = place
        return self.lesson.example(index, epoch, np.random.default_rng([self.seed, epoch, index]))


class EpochOrder(Sampler[tuple[int, int]]):
    """One process's share of a shuffled epoch. All shares are equally long, or DDP would wait for ever."""

    def __init__(self, examples: int, seed: int, first_epoch: int, rank: int, processes: int) -> None:
        self.examples, self.seed, self.rank, self.processes = examples, seed, rank, processes
        self.first_epoch = self.epoch = first_epoch

    def set_epoch(self, epoch: int) -> None:
        """Lightning counts from zero after a resume too."""
        self.epoch = self.first_epoch + epoch

    def __len__(self) -> int:
        return (self.examples + self.processes - 1) // self.processes

    def __iter__(self) -> Iterator[tuple[int, int]]:
        order = np.random.default_rng([self.seed, self.epoch]).permutation(self.examples)
        share = np.resize(order, len(self) * self.processes)[self.rank :: self.processes]
        return ((self.epoch, int(index)) for index in share)
