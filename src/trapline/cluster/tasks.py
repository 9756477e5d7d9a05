"""What the pipeline's components do inside their pods.

Kubeflow caches a task by its arguments. So `resolve` turns a branch into content, and a cached task gets
neither the branch nor the commit: a commit that changes only a README trains nothing.
"""

import atexit
import gc
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

from trapline.cluster.sources import clone, data_source, find_project, pull_data
from trapline.errors import TraplineError
from trapline.files import digest, read_json, write_text
from trapline.stages.graph import ARM_OUTPUTS, STAGES, ArmFolders, code_hash
from trapline.stages.params import Params
from trapline.stages.runner import Inputs, run_stage
from trapline.store import Store, note_key, open_store
from trapline.training.params import StoreParams

_SHOWN_METRICS = ("map50", "map50_95", "map50_supported")


class Artifact(Protocol):
    path: str
    metadata: dict[str, Any]


@contextmanager
def _scratch() -> Iterator[Path]:
    """A temporary folder, and a message in place of a traceback."""
    with tempfile.TemporaryDirectory(prefix="trapline-", ignore_cleanup_errors=True) as folder:
        try:
            yield Path(folder)
        except TraplineError as error:
            print(f"trapline: {error}", file=sys.stderr)
            raise SystemExit(2) from None


def _notes() -> Store:
    """For what is too large for an argument, or can't be one."""
    return open_store(StoreParams().max_gb)


def resolve(repository: str, branch: str, job: str, **outputs: str) -> list[str]:
    """Write each of the other tasks' arguments to its file in `outputs`, and return the settings of each arm."""
    with _scratch() as checkout:
        commit = clone(repository, branch, checkout)
        project = find_project(checkout, repository)
        params = Params.load(project / "params.yaml")
        teachers = params.teachers
        _notes().put_note(note_key("model", job), params.register_.name.encode())
        cameras = (project / "cameras.csv").read_bytes()
        _notes().put_note(note_key(cameras), cameras)
        values = {
            "commit": commit,
            "data": json.dumps(data_source(project), sort_keys=True),
            "cameras": note_key(cameras),
            "ingest_settings": _settings(params, "ingest"),
            "data_settings": _settings(params, "validate", "split", "augment"),
            "locate_settings": json.dumps(json.loads(_settings(params, "locate")) | _results(params, project)),
            "settings": _settings(params, *STAGES),
        }
    # Training needs these to find its MLflow run. The gate's settings must not make it run again.
    per_arm = json.loads(_settings(params, *(name for name in STAGES if name not in ("promote", "report"))))
    arms = {arm: json.dumps(per_arm | {"arm": arm}) for arm in params.active}
    values["teacher_settings"] = json.dumps([arms[arm] for arm in arms if arm in teachers.values()])
    for name, path in outputs.items():
        write_text(Path(path), values[name])
    return list(arms.values())


def _results(params: Params, project: Path) -> dict[str, str]:
    """Put the results file that `locate.source` names in the store, where the pod that reads it can find it."""
    if params.locate.source_path is None:
        return {}
    path = (project / params.locate.source_path).resolve()
    if not (path.is_file() and path.is_relative_to(project.resolve())):
        raise TraplineError(
            f"params.yaml: locate.source, {params.locate.source}, is no file of the repository. Commit the results "
            "file in the project's folder, or name a model as models:/NAME@ALIAS."
        )
    results = path.read_bytes()
    _notes().put_note(note_key(results), results)
    return {"results": note_key(results)}


def _settings(params: Params, *stages: str) -> str:
    """The sections that these stages read, and their code's hash, as a tag can be moved to another image."""
    values = params.as_dict()
    keys = {key for stage in stages for key in STAGES[stage].params}
    sections = {key: value for key, value in values.items() if key in keys}
    if "arm" in keys:
        sections["arms"] = {name: values["arms"][name] for name in params.active}
    if any(STAGES[stage].uses_store for stage in stages):
        sections["store"] = values["store"]
    return json.dumps({"code": digest(*map(code_hash, stages)), "params": sections})


def run(name: str, settings: str, out: Artifact, commit: str = "", **given: Any) -> None:
    """Run a stage on the artifacts of the tasks before it."""
    atexit.register(gc.freeze)  # Or Python takes seconds to collect torch before it exits.
    if commit:
        os.environ["TRAPLINE_COMMIT"] = commit
    values = json.loads(settings)
    arm = values.get("arm")
    with _scratch() as scratch:
        if "results" in values:
            locate = values["params"]["locate"]
            locate["source"] = str(_noted_file(values["results"], scratch / Path(locate["source"]).name))
        params = Params.parse(values["params"], "params.yaml")
        inputs: Inputs = {key: _fetch(key, given, params, scratch) for key in STAGES[name].inputs}
        if name == "train" and arm in params.teachers:
            inputs["teacher"] = Path(given["teachers"].path, params.teachers[arm])
        run_stage(name, params, inputs, Path(out.path), arm)
    if arm:
        out.metadata["arm"] = arm


def teach(settings: str, out: Artifact, **given: Any) -> None:
    """Train the arms that others learn from, each into a folder of its name."""
    write_text(Path(out.path, "settings.json"), settings)  # S3 has no empty folders.
    for own in json.loads(settings):
        run("train", own, SimpleNamespace(path=Path(out.path, json.loads(own)["arm"]), metadata={}), **given)


def train(settings: str, out: Artifact, teachers: Artifact, **given: Any) -> None:
    """Train an arm; or pass it on, if `teach` has."""
    arm = json.loads(settings)["arm"]
    if Path(teachers.path, arm).is_dir():
        shutil.copytree(Path(teachers.path, arm), out.path)
        out.metadata["arm"] = arm
    else:
        run("train", settings, out, teachers=teachers, **given)


def _fetch(name: str, given: dict[str, Any], params: Params, scratch: Path) -> Path | dict[str, ArmFolders]:
    if name == "data":
        return pull_data(json.loads(given[name]), scratch / "pulled")
    if name == "cameras_csv":
        return _noted_file(given[name], scratch / "cameras.csv")
    if name == "arms":  # Kubeflow collects a loop's outputs in no fixed order.
        paths = [{each.metadata["arm"]: Path(each.path) for each in given[output]} for output in ARM_OUTPUTS]
        return {arm: ArmFolders(*(by_arm[arm] for by_arm in paths)) for arm in params.active}
    return Path(given[name].path)


def _noted_file(key: str, path: Path) -> Path:
    if (content := _notes().get(key)) is None:
        raise TraplineError(f"{path.name} is not in the store. Set TRAPLINE_STORE to an S3 prefix and run again.")
    path.write_bytes(content)
    return path


def show(report: Artifact, page: Artifact, metrics: Artifact) -> None:
    """Fill the artifacts that Kubeflow's UI displays."""
    shutil.copyfile(Path(report.path, "index.html"), page.path)
    for arm, splits in read_json(Path(report.path, "metrics.json")).items():
        for split, scores in splits.items():
            measured = {key: scores[key] for key in _SHOWN_METRICS if scores.get(key) is not None}
            metrics.metadata.update({f"{arm}/{split}/{key}": value for key, value in measured.items()})


def close(state: str, job: str) -> None:
    """After a failure, close the MLflow run and tell the webhook."""
    with _scratch():
        model = None
        with suppress(TraplineError):  # The store may be what failed.
            model = _notes().get(note_key("model", job))
            _notes().delete(note_key("model", job))
        if state != "SUCCEEDED":
            from trapline.stages.tracking import report_failure

            report_failure(model.decode() if model else None, f"The Kubeflow run {job} ended as {state}.")
