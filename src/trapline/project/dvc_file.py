"""`dvc.yaml`, rendered from the stage graph, and `trapline.lock`, through which DVC sees trapline's code."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from trapline.files import write_text
from trapline.project.layout import METRICS, place
from trapline.stages.graph import STAGES, Stage, code_hash
from trapline.stages.params import read_yaml

COMMAND = "trapline stage"
LOCK = "trapline.lock"
_NEVER_REPLAYED = ("register", "promote")
_QUICK_CHANGES = ("split", "train", "promote")


def render_dvc_file(source: str | None = None) -> str:
    """`source` is where trapline's own code lies in the project, if it does: DVC then watches it directly."""
    stages = {}
    for stage in STAGES.values():
        entry = _entry(stage, source)
        stages[stage.name] = {"foreach": "${active}", "do": entry} if stage.per_arm else entry
    return _yaml("The pipeline. Its settings are in params.yaml.", {"stages": stages})


def _entry(stage: Stage, source: str | None) -> dict[str, Any]:
    arm = "${item}"
    out = place(stage.output, arm)
    code = [f"{source}/{part}" for part in (f"stages/{stage.name}.py", *stage.code)] if source else []
    watched = [f"code.{stage.name}", *(["quick"] if stage.name in _QUICK_CHANGES else [])]
    entry = {
        "cmd": f"{COMMAND} {stage.name}" + (f" --arm {arm}" if stage.per_arm else ""),
        "deps": [place(name, arm) for name in stage.inputs] + code,
        "params": [*(f"arms.{arm}" if key == "arm" else key for key in stage.params), {LOCK: watched}],
        # DVC keeps a stage with an uncached output out of its run cache.
        "outs": [{out: {"cache": False}} if stage.name in _NEVER_REPLAYED else out],
    }
    return entry | ({"metrics": [{METRICS: {"cache": False}}]} if stage.name == "report" else {})


def write_lock(root: Path, quick: bool) -> None:
    values = {"quick": quick, "code": {name: code_hash(name) for name in STAGES}}
    write_text(root / LOCK, _yaml("Written by trapline: a stage runs again when its code's hash changes.", values))


def is_quick(root: Path) -> bool:
    """Whether a `--quick` run is under way."""
    return (root / LOCK).exists() and bool(read_yaml(root / LOCK)["quick"])


def _yaml(comment: str, values: dict[str, Any]) -> str:
    text = io.StringIO()
    YAML().dump(values, text)
    return f"# {comment}\n{text.getvalue()}"
