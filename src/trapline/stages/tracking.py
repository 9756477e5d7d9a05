"""Mirroring stages to MLflow. Training is mirrored as it goes; `register` fills in all that is missing.

MLflow takes seconds to import, so each function here imports it only when it writes.
"""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from trapline import __version__
from trapline.errors import TraplineError
from trapline.files import digest, read_json
from trapline.progress import say
from trapline.registry.location import Location
from trapline.registry.plan import ArmPlan, RunPlan
from trapline.registry.redaction import redact
from trapline.stages.graph import STAGES, code_hash
from trapline.stages.params import Params

_TRAINING = ("ingest", "validate", "split", "locate", "augment", "train")
_MEASURING = ("evaluate", "audit", "export")
_INTERVAL_S = 5
"""Epochs that come faster than this are sent together."""
_PAUSE_S = 30
"""How long training goes on before it tries an unreachable MLflow again."""


def plan_run(params: Params, splits: Path, located: Path) -> RunPlan:
    from trapline.data.catalog import Catalog

    catalog = Catalog.load(splits)
    data_hash = catalog.data_hash()
    settings = params.as_dict()
    shared = {key: settings[key] for key in ("seed", "active", *_TRAINING, *_MEASURING)}
    # No setting shows an edited results file, so the model-labelled boxes count themselves.
    train = Catalog.load(located)
    boxes = [train.content_hash()] if any(train.boxes.get("machine", ())) else []
    arms = {}
    for name in params.active:
        recipe = params.arm(name).model_dump(mode="json")
        teacher = [params.arm(params.teachers[name]).model_dump(mode="json")] if name in params.teachers else []
        sections = [settings[key] for key in ("seed", "ingest", "split", "augment")]
        training = digest(data_hash, recipe, sections, *boxes, *teacher)
        arms[name] = ArmPlan({"arm": recipe}, training)
    code = digest([code_hash(stage) for stage in STAGES if stage in (*_TRAINING, *_MEASURING)])
    tags = {"trapline.data_hash": data_hash, "trapline.code_hash": code, "trapline.version": __version__}
    if commit := _git_commit():
        tags["mlflow.source.git.commit"] = commit
    recipes = [arm.params for arm in arms.values()]
    key = digest(catalog.content_hash(), shared, recipes, code, params.register_.project, *boxes)
    return RunPlan(params.register_.name, key, shared, tags, arms, params.is_quick)


@dataclass
class LiveRun:
    """An `on_epoch` that never stops training: what MLflow misses is sent later. It pickles, for DDP."""

    plan: RunPlan
    arm: str
    project: Path
    unsent: dict[int, dict[str, float]] = field(default_factory=dict)
    next_try: float = 0.0
    warned: bool = False

    def __call__(self, step: int, metrics: dict[str, float]) -> None:
        self.unsent[step] = metrics
        if time.monotonic() >= self.next_try:
            self.next_try = time.monotonic() + _INTERVAL_S
            self.send()

    def send(self, status: str | None = None) -> None:
        from trapline.registry.connection import connect
        from trapline.registry.runs import arm_run, pipeline_run

        try:
            with connect(self.project, patient=False) as connection:
                parent = pipeline_run(connection, self.plan)
                run = arm_run(connection, self.plan, parent, self.arm)
                run.log_steps(self.unsent)
                if status:
                    run.set_status(status)
                if status in ("RUNNING", "KILLED"):
                    parent.set_status(status)
            self.unsent.clear()
        except Exception as error:  # No fault in the record is worth the training.
            if not self.warned:
                say(f"{redact(str(error))} Training goes on, and its record is filled in later.")
            self.warned, self.next_try = True, time.monotonic() + _PAUSE_S


@contextmanager
def mirrored_training(plan: RunPlan, arm: str, model: Path) -> Iterator[LiveRun]:
    """`model` is the folder that the block puts in place."""
    live = LiveRun(plan, arm, Path.cwd())
    live.send("RUNNING")
    try:
        yield live
    except BaseException as error:
        live.send("FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    # An earlier process that was killed, or DDP's own, may have held epochs that it never sent.
    live.unsent = epoch_metrics(model)
    live.send("FINISHED")


def epoch_metrics(model: Path) -> dict[int, dict[str, float]]:
    return {epoch["step"]: epoch["metrics"] for epoch in read_json(model / "history.json")}


def report_failure(model: str | None, reason: str, project: Path | None = None) -> None:
    """Tell the webhook that a pipeline failed, and close its runs as failed. Raises nothing if either is down."""
    from trapline.registry.webhook import notify

    notify("failed", model or "trapline", None, [reason])
    project = project or Path.cwd()
    if model and Location.of(project).exists:
        from trapline.registry.connection import connect
        from trapline.registry.runs import fail_open_runs

        try:
            with connect(project, patient=False) as connection:
                fail_open_runs(connection, model, reason)
        except TraplineError as error:
            say(f"The run was not closed as failed. {error}")


def _git_commit() -> str:
    """A pod has no checkout, and is told the commit."""
    if commit := os.environ.get("TRAPLINE_COMMIT"):
        return commit
    try:
        command = ["git", "rev-parse", "--quiet", "--verify", "HEAD"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
    except OSError:
        return ""
