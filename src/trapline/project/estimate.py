"""Saying what a run needs before it starts."""

import shutil
import sys
import time
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from trapline.data.params import BudgetParams
from trapline.errors import TraplineError
from trapline.locating import plan
from trapline.progress import say
from trapline.project.layout import Project
from trapline.registry.local import PRIVATE
from trapline.stages.graph import STAGES
from trapline.stages.params import Params

_TRAIN_SHARE = 0.55
_FOLD_SHARE = 0.5
"""Of a first run: a fold trains on fewer cameras, and finds their features in the store."""
_EFFICIENCY = 0.55
"""What a network reaches of the machine's speed at multiplying matrices."""
_GPU_GFLOPS = 10_000
_SECONDS_A_STAGE, _SECONDS_AN_IMAGE = 4, 0.03
_BYTES_AN_ARM = 1.2e9
"""Its weights and exports, in the outputs, DVC's cache, the registry and the champion's copy."""
_PACKED_BYTES_A_PIXEL = 0.15


class Load(NamedTuple):
    """What a run's cost depends on."""

    images: int = 0
    size: int = 0
    tagged: int = 0
    boxed: int = 0


@dataclass(frozen=True)
class Estimate:
    seconds: float
    disk_bytes: float
    finding_seconds: float = 0
    """The part of `seconds` that goes to finding boxes for tags."""

    def describe(self) -> str:
        needs = f"{_duration(self.seconds)} and {self.disk_bytes / 1e9:.1f} GB"
        finding = f" Finding boxes for tags is about {_duration(self.finding_seconds)} of that."
        return (
            f"From scratch this takes about {needs}; finished work is reused.{finding if self.finding_seconds else ''}"
        )


def _duration(seconds: float) -> str:
    minutes = max(1, round(seconds / 60))
    return f"{minutes} min" if minutes < 120 else f"{minutes / 60:,.0f} h"


def estimate(params: Params, images: int, data_bytes: int, tagged: int = 0, boxed: int = 0) -> Estimate:
    """`tagged` and `boxed` count the images of that status."""
    used = min(images, 5 * params.split.max_images) if params.split.max_images else images
    originals = round(used * _TRAIN_SHARE)
    train = params.augment.total or round(originals * (1 + params.augment.copies))
    costs = [params.arm(name).cost(train, used - originals) for name in params.active]
    gflop, stored = np.sum(costs, axis=0)
    gflop *= 1 + _FOLD_SHARE * params.split.folds
    finding = plan.gflop(params.locate, *(round(count * originals / max(images, 1)) for count in (tagged, boxed)))
    stages = sum(len(params.active) if stage.per_arm else 1 for stage in STAGES.values())
    packed = min(data_bytes / max(images, 1), params.ingest.max_side**2 * _PACKED_BYTES_A_PIXEL) * (images + train)
    return Estimate(
        (gflop + finding) / _gflops() + stages * _SECONDS_A_STAGE + images * _SECONDS_AN_IMAGE,
        # DVC's cache holds a second copy of the data and the outputs; training holds one of the features.
        2 * (data_bytes + packed) + stored + min(stored, params.store.max_gb * 1e9) + len(costs) * _BYTES_AN_ARM,
        finding / _gflops(),
    )


def budget_passed(budget: BudgetParams, needed: Estimate) -> str | None:
    """The setting that the run would pass, if any."""
    if budget.hours and needed.seconds > budget.hours * 3600:
        return f"budget.hours={budget.hours:g}"
    return f"budget.gb={budget.gb:g}" if budget.gb and needed.disk_bytes > budget.gb * 1e9 else None


def refuse_what_wont_fit(project: Project, needed: Estimate) -> None:
    if (lacking := needed.disk_bytes - room(project, needed.disk_bytes)) > 0:
        raise TraplineError(
            f"{project.root} has {shutil.disk_usage(project.root).free / 1e9:.1f} GB free, and the run needs "
            f"{lacking / 1e9:.1f} GB more. Free some space, use a folder on a larger drive, or take in less with "
            "--data DIR --set budget.gb=N."
        )


def room(project: Project, enough: float = float("inf")) -> float:
    """The bytes that are free, and those that the project holds already; which aren't counted if `enough` are free."""
    free = shutil.disk_usage(project.root).free
    held = (folder_bytes(project.root / name) for name in ("data", "out", ".dvc", PRIVATE, "mlruns"))
    return free if free >= enough else free + sum(held)


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@cache
def _gflops() -> float:
    if shutil.which("nvidia-smi"):
        if sys.platform == "linux" or "+cu" in version("torch"):
            return _GPU_GFLOPS
        say("This build of torch can't use the GPU. To use it, install a CUDA build, as pytorch.org describes.")
    matrix, fastest = np.ones((640, 640), np.float32), float("inf")
    for _ in range(5):
        started = time.perf_counter()
        matrix @ matrix
        fastest = min(fastest, time.perf_counter() - started)
    return _EFFICIENCY * 2 * len(matrix) ** 3 / fastest / 1e9
