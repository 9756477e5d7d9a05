"""One stage in the current project: what each command of `dvc.yaml` does."""

import os
import shutil
import time
from pathlib import Path

import psutil

from trapline.errors import TraplineError
from trapline.files import atomic_file, read_json, write_json
from trapline.hardware import peak_memory_mb
from trapline.project.dvc_file import is_quick, write_lock
from trapline.project.layout import FAILURE_VARIABLE, Project
from trapline.stages.graph import STAGES
from trapline.stages.params import Params
from trapline.stages.runner import Inputs, run_stage


def stage(name: str, arm: str | None = None) -> None:
    project = Project(Path.cwd())
    params, quick = Params.load(project.params_file), is_quick(project.root)
    if STAGES[name].per_arm and arm not in params.arms:
        raise TraplineError(f"{name} runs for one arm. Pass --arm with one of: {', '.join(params.arms)}.")
    if quick and FAILURE_VARIABLE not in os.environ:
        write_lock(project.root, quick=False)
        raise TraplineError("A --quick run was cut short, and its outputs are now marked stale. Run this again.")
    write_lock(project.root, quick)  # So that DVC records the code that really ran.
    run_in_project(project, name, params.quick() if quick else params, arm)
    _record_cost(project.private / "timings.json", f"{name}@{arm}" if arm else name)


def run_in_project(project: Project, name: str, params: Params, arm: str | None = None) -> None:
    inputs: Inputs = {source: project.path(source, arm) for source in STAGES[name].inputs}
    if "arms" in inputs:
        inputs["arms"] = {active: project.arm_folders(active) for active in params.active}
    out = project.path(STAGES[name].output, arm)
    run_stage(name, params, inputs, out, arm)
    if name == "report":
        with atomic_file(project.metrics_file) as partial:
            shutil.copyfile(out / "metrics.json", partial)


def _record_cost(path: Path, name: str) -> None:
    cost = {"seconds": round(time.time() - psutil.Process().create_time(), 1), "peak_mb": round(peak_memory_mb())}
    write_json(path, (read_json(path) if path.exists() else {}) | {name: cost})
