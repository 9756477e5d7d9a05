"""The main job: set the current folder up as a project and bring every stage up to date."""

import shutil
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from trapline.errors import TraplineError
from trapline.files import digest, read_json, write_text
from trapline.progress import say
from trapline.project.dvc_file import fan_out, watch_source, write_lock
from trapline.project.engine import Engine
from trapline.project.intake import Intake
from trapline.project.layout import Project
from trapline.project.params_file import ParamsFile
from trapline.project.recovery import exclusive, recovering
from trapline.project.scaffold import create_missing_files, refuse_unsafe_folder
from trapline.registry.local import LocalChampion
from trapline.registry.location import must_register_again
from trapline.report.summary import headline
from trapline.stages.params import Params


def run(
    data: str | Path | None = None,
    arms: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    *,
    quick: bool = False,
    prepare: bool = False,
) -> dict[str, Any]:
    """Run the pipeline in the current folder, and return `out/metrics.json`.

    `data` is mirrored into the project. `arms`, and `settings` with dotted keys, are written to `params.yaml`.
    `quick` tries everything on a few images and never promotes. `prepare` stops before training and returns `{}`.
    """
    project = Project(Path.cwd().resolve())
    refuse_unsafe_folder(project)
    with ExitStack() as held:
        # A refusal must leave a new folder empty, so there the lock comes last.
        lock, is_new = exclusive(project, "run", "another trapline run"), not project.private.exists()
        if not is_new:
            held.enter_context(lock)
        params_file = ParamsFile(project.params_file)
        params_file.set({**({"active": arms} if arms else {}), **(settings or {})})
        params = params_file.params()
        params.teachers  # noqa: B018 - It refuses a teacher that can't teach.
        intake = Intake.plan(project, None if data is None else Path(data), params, quick)
        if is_new:
            held.enter_context(lock)
        held.enter_context(recovering(project))
        create_missing_files(project)
        if intake.is_real and not params.register_.project:
            LocalChampion(project.root).remove()
            params_file.set({"register.project": uuid.uuid4().hex})
        params_file.save()
        engine = Engine(project)
        intake.apply(engine)
        write_lock(project.root, quick)
        if quick:
            held.callback(write_lock, project.root, quick=False)
        _reproduce(project, engine, params, prepare)
    if prepare:
        say("The data is in. Commit the project's files, then `dvc push` and `git push`.")
        return {}
    print(*headline(project.root / "out", params.active), sep="\n")
    if quick:
        print("This was a --quick trial of a toy model. Its scores say nothing about a full run.")
    return read_json(project.metrics_file)


def _reproduce(project: Project, engine: Engine, params: Params, prepare: bool) -> None:
    watch_source(project.root)
    fan_out(project.root, params)
    engine.reproduce("validate")
    _pin_cameras(project, params)
    if prepare:
        return
    verdicts = project.path("registration"), project.path("promotion")
    if must_register_again(project.root, *verdicts):
        for folder in verdicts:
            shutil.rmtree(folder, ignore_errors=True)
    try:
        engine.reproduce("report")
    except TraplineError as error:
        from trapline.stages.tracking import report_failure

        report_failure(params.register_.name, str(error), project=project.root)
        raise


def _pin_cameras(project: Project, params: Params) -> None:
    """Passed over while all that it reads is as it left it, which spares a run with nothing to do from pandas."""
    note, validation, cameras_csv = project.private / "pinned", project.path("validation"), project.path("cameras_csv")

    def inputs() -> str:
        files = (path.read_bytes() for path in (cameras_csv, *sorted(validation.iterdir())))
        return digest(params.split.model_dump(), params.seed, *files)

    if note.exists() and note.read_bytes().decode() == inputs():
        return
    from trapline.data.cameras import pin_cameras
    from trapline.data.catalog import Catalog

    if pinned := pin_cameras(Catalog.load(validation), cameras_csv, params.split, params.seed):
        say(f"Pinned the roles of {pinned} cameras in cameras.csv")
    write_text(note, inputs())
