"""Telling the user what long work is doing. All of it goes to standard error."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[T] | None, doing: str, total: int | None = None, unit: str = "image") -> "tqdm[T]":
    """A bar for work that lasts over a second. A log gets a line now and then, not a stream."""
    interval = 0.2 if sys.stderr.isatty() else 15.0
    return tqdm(items, desc=doing, total=total, unit=unit, delay=1, mininterval=interval, maxinterval=30)


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
