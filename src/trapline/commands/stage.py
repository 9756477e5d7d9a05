"""One stage in the current project: what each command of `dvc.yaml` does."""

import os
from pathlib import Path

from trapline.errors import TraplineError
from trapline.files import copy_file, read_json, write_json
from trapline.hardware import Usage, measuring, return_freed_memory
from trapline.project.dvc_file import fan_out, is_quick, write_lock
from trapline.project.layout import Project
from trapline.project.recovery import exclusive, refuse_half_mirrored
from trapline.project.worker import VARIABLE
from trapline.stages.graph import STAGES
from trapline.stages.params import Params
from trapline.stages.runner import Inputs, run_stage


def stage(name: str, arm: str | None = None) -> None:
    project, title = Project(Path.cwd()), f"{name}@{arm}" if arm else name
    params, quick = Params.load(project.params_file), is_quick(project.root)
    in_worker = VARIABLE in os.environ
    if STAGES[name].per_arm and arm not in params.arms:
        raise TraplineError(f"{name} runs for one arm. Pass --arm with one of: {', '.join(params.arms)}.")
    if not in_worker:
        _refuse_stale_project(project, params, quick)
    write_lock(project.root, quick)  # So that DVC records the code that really ran.
    with exclusive(project, title, f"the stage {title}, in another process"), measuring() as usage:
        run_in_project(project, name, params.quick() if quick else params, arm)
    _record(project.timings_file, title, usage)
    if in_worker:
        return_freed_memory()


def run_in_project(project: Project, name: str, params: Params, arm: str | None = None) -> None:
    inputs: Inputs = {source: project.path(source, arm) for source in STAGES[name].inputs}
    if "arms" in inputs:
        inputs["arms"] = {active: project.arm_folders(active) for active in params.active}
    if name == "train" and arm in params.teachers:
        inputs["teacher"] = project.path("model", params.teachers[arm])
    out = project.path(STAGES[name].output, arm)
    run_stage(name, params, inputs, out, arm)
    if name == "report":
        copy_file(out / "metrics.json", project.metrics_file)


def _refuse_stale_project(project: Project, params: Params, quick: bool) -> None:
    """What `trapline run` sees to before it calls DVC, and plain DVC doesn't."""
    if quick:
        with exclusive(project, "run", "a trapline run"):
            write_lock(project.root, quick=False)
        raise TraplineError("A --quick run was cut short, and its outputs are now marked stale. Run this again.")
    if fan_out(project.root, params):
        raise TraplineError(
            "dvc.yaml has been brought up to date with the arms of params.yaml and their teachers. Run this again."
        )
    refuse_half_mirrored(project)


def _record(path: Path, title: str, usage: Usage) -> None:
    cost = {"seconds": round(usage.seconds, 1), "peak_mb": round(usage.peak_mb)}
    write_json(path, (read_json(path) if path.exists() else {}) | {title: cost})
