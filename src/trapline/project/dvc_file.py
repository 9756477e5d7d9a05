"""`dvc.yaml`, rendered from the stage graph, and `trapline.lock`, through which DVC sees trapline's code."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from trapline.errors import TraplineError
from trapline.files import write_text
from trapline.project.layout import METRICS, place
from trapline.stages.graph import STAGES, Stage, code_hash
from trapline.stages.params import Params, read_yaml

COMMAND = "trapline stage"
LOCK = "trapline.lock"
_NEVER_REPLAYED = ("register", "promote")
_QUICK_CHANGES = ("split", "train", "promote")


def render_dvc_file(source: str | None = None) -> str:
    """`source` is where trapline's own code lies in the project, if it does: DVC then watches it directly."""
    return _yaml("The pipeline. Its settings are in params.yaml.", {"stages": _stages(source)})


def _stages(source: str | None) -> dict[str, Any]:
    stages = {}
    for stage in STAGES.values():
        entry = _entry(stage, source)
        stages[stage.name] = {"foreach": "${active}", "do": entry} if stage.per_arm else entry
    return stages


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


def lists_stage(root: Path, name: str) -> bool:
    path = root / "dvc.yaml"
    return path.exists() and f"{COMMAND} {name}".encode() in path.read_bytes()


def complete_dvc_file(root: Path) -> None:
    """Add the stages, inputs and settings that `dvc.yaml` lacks. The user's own stages and comments stay."""
    path = root / "dvc.yaml"
    values = read_yaml(path)
    before = _dump(values)
    try:
        for position, (name, wanted) in enumerate(_stages(None).items()):
            if name not in values["stages"]:
                values["stages"].insert(position, name, wanted)
            entry, wanted = (each.get("do", each) for each in (values["stages"][name], wanted))
            for key in ("deps", "params"):
                entry[key] += [item for item in wanted[key] if isinstance(item, str) and item not in entry[key]]
        _watch_source(values["stages"]["locate"], root)
    except (AttributeError, KeyError, TypeError) as error:
        raise TraplineError(f"{path} is no longer trapline's pipeline. Delete it to have it written again.") from error
    if _dump(values) != before:
        write_text(path, _dump(values))


def _watch_source(entry: dict[str, Any], root: Path) -> None:
    """Make what `locate.source` names a dependency. `meta` remembers which one that is."""
    if (earlier := entry.get("meta", {}).pop("source", None)) in entry["deps"]:
        entry["deps"].remove(earlier)
    if source := Params.load(root / "params.yaml").locate.source_path:
        if not (root / source).exists():
            raise TraplineError(
                f"{source} does not exist. Set locate.source to a results file, a model folder or null."
            )
        if (root / source).resolve().is_relative_to(root.resolve() / "out"):
            raise TraplineError(
                f"params.yaml: locate.source is {source}, which this run replaces. Copy it out of out/."
            )
        entry["deps"].append(source.as_posix())
        entry.setdefault("meta", {})["source"] = source.as_posix()
    elif entry.get("meta") == {}:
        del entry["meta"]


def write_lock(root: Path, quick: bool) -> None:
    values = {"quick": quick, "code": {name: code_hash(name) for name in STAGES}}
    write_text(root / LOCK, _yaml("Written by trapline: a stage runs again when its code's hash changes.", values))


def is_quick(root: Path) -> bool:
    """Whether a `--quick` run is under way."""
    return (root / LOCK).exists() and bool(read_yaml(root / LOCK)["quick"])


def _yaml(comment: str, values: dict[str, Any]) -> str:
    return f"# {comment}\n{_dump(values)}"


def _dump(values: dict[str, Any]) -> str:
    text = io.StringIO()
    YAML().dump(values, text)
    return text.getvalue()
