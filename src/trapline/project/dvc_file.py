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
DISTIL = "distil"
_NEVER_REPLAYED = ("register", "promote")
_QUICK_CHANGES = ("split", "train", "evaluate", "promote")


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


def watch_source(root: Path) -> None:
    """Make what `locate.source` names a dependency, which `meta` remembers. The rest of `dvc.yaml` stays as it is."""
    path, source = root / "dvc.yaml", Params.load(root / "params.yaml").locate.source_path
    if source and not (root / source).exists():
        raise TraplineError(f"{source} does not exist. Set locate.source to a results file, a model folder or null.")
    if source and (root / source).resolve().is_relative_to(root.resolve() / "out"):
        raise TraplineError(f"params.yaml: locate.source is {source}, which this run replaces. Copy it out of out/.")
    values = read_yaml(path)
    try:
        entry = values["stages"]["locate"]
        earlier, deps = entry.get("meta", {}).get("source"), entry["deps"]
    except (AttributeError, KeyError, TypeError) as error:
        raise TraplineError(f"{path} lacks trapline's stage 'locate'. Delete it to have it written again.") from error
    wanted = source.as_posix() if source else None
    if wanted == earlier:
        return
    entry["deps"] = [dep for dep in deps if dep != earlier] + ([wanted] if wanted else [])
    entry["meta"] = {"source": wanted}
    if not wanted:
        del entry["meta"]
    write_text(path, _dump(values))


def fan_out(root: Path, params: Params) -> bool:
    """Give the arms that have a teacher a fan-out of their own, `distil`. Returns whether `dvc.yaml` had to change.

    DVC can't look a teacher up by an arm's name, so while there is one, `dvc.yaml` lists the arms itself.
    """
    path, teachers = root / "dvc.yaml", params.teachers
    if not path.exists() or not (teachers or f"{DISTIL}:".encode() in path.read_bytes()):
        return False
    values = read_yaml(path)
    before = _dump(values)
    try:
        stages = values["stages"]
        for name in (name for name, stage in STAGES.items() if stage.per_arm):
            arms = [arm for arm in params.active if name != "train" or arm not in teachers]
            stages[name]["foreach"] = arms if teachers else "${active}"
        student = YAML().load(_dump(stages["train"]["do"]).replace("${item}", "${key}"))
        student["deps"].append(place("model", "${item}"))
    except (AttributeError, KeyError, TypeError) as error:
        raise TraplineError(f"{path} lacks a stage of trapline's. Delete it to have it written again.") from error
    stages.pop(DISTIL, None)
    if teachers:
        stages.insert(list(stages).index("train") + 1, DISTIL, {"foreach": teachers, "do": student})
    if changed := _dump(values) != before:
        write_text(path, _dump(values))
    return changed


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
