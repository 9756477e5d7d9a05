"""Saying what a run needs before it starts."""

import shutil
import sys
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from trapline.errors import TraplineError
from trapline.progress import say
from trapline.project.layout import Project
from trapline.registry.local import PRIVATE
from trapline.stages.graph import STAGES
from trapline.stages.params import Params

_TRAIN_SHARE = 0.55
_EFFICIENCY = 0.55
"""What a network reaches of the machine's speed at multiplying matrices."""
_GPU_GFLOPS = 10_000
_SECONDS_A_STAGE, _SECONDS_AN_IMAGE = 7, 0.03
_BYTES_AN_ARM = 1.2e9
"""Its weights and exports, in the outputs, DVC's cache, the registry and the champion's copy."""
_PACKED_BYTES_A_PIXEL = 0.15


@dataclass(frozen=True)
class Estimate:
    seconds: float
    disk_bytes: float

    def describe(self) -> str:
        minutes = max(1, round(self.seconds / 60))
        duration = f"{minutes} min" if minutes < 120 else f"{minutes / 60:,.0f} h"
        return f"From scratch this takes about {duration} and {self.disk_bytes / 1e9:.1f} GB; finished work is reused."


def estimate(params: Params, images: int, data_bytes: int) -> Estimate:
    used = min(images, 5 * params.split.max_images) if params.split.max_images else images
    originals = round(used * _TRAIN_SHARE)
    train = params.augment.total or round(originals * (1 + params.augment.copies))
    costs = [params.arm(name).cost(train, used - originals) for name in params.active]
    gflop, stored = np.sum(costs, axis=0)
    stages = sum(len(params.active) if stage.per_arm else 1 for stage in STAGES.values())
    packed = min(data_bytes / max(images, 1), params.ingest.max_side**2 * _PACKED_BYTES_A_PIXEL) * (images + train)
    return Estimate(
        gflop / _gflops() + stages * _SECONDS_A_STAGE + images * _SECONDS_AN_IMAGE,
        # DVC's cache holds a second copy of the data and the outputs; training holds one of the features.
        2 * (data_bytes + packed) + stored + min(stored, params.store.max_gb * 1e9) + len(costs) * _BYTES_AN_ARM,
    )


def refuse_what_wont_fit(project: Project, needed: Estimate) -> None:
    free = shutil.disk_usage(project.root).free
    if needed.disk_bytes <= free:
        return
    held = sum(folder_bytes(project.root / name) for name in ("data", "out", ".dvc", PRIVATE, "mlruns"))
    if needed.disk_bytes - held > free:
        raise TraplineError(
            f"{project.root} has {free / 1e9:.1f} GB free, and the run needs {(needed.disk_bytes - held) / 1e9:.1f} GB "
            "more. Free some space, use a folder on a larger drive, or --set split.max_images=N."
        )


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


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
