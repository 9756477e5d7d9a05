"""Keeping two processes out of one another's way, and going on from a run that was killed or ran out of disk."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from trapline.errors import TraplineError
from trapline.files import PARTIAL, atomic_file, atomic_folder
from trapline.project.layout import Project

_REWRITTEN_IN_PLACE = ("dvc.lock", "data.dvc")
"""By DVC, which empties each before it writes."""
_PATIENCE_S = 0.5
"""For the stage of a run that was just killed to notice."""


@contextmanager
def exclusive(project: Project, job: str, holder: str) -> Iterator[None]:
    """The system lets go of the lock when its process ends, however that happens."""
    try:
        lock = FileLock(project.private / "locks" / f"{job}.lock", timeout=_PATIENCE_S).acquire()
    except Timeout as error:
        raise TraplineError(f"{project.root} is in use by {holder}. Wait for it to end.") from error
    with lock:
        yield


def refuse_half_mirrored(project: Project, but: str | None = None) -> None:
    for note in project.half_mirrored.glob("[!.]*"):
        if note.name != but and (project.path("data") / note.name).exists():
            raise TraplineError(
                f"The copying into data/{note.name} was cut short. Finish it with `trapline run --data "
                f"{note.read_text(encoding='utf-8')}`, or delete {note} to train on what is there."
            )


@contextmanager
def recovering(project: Project) -> Iterator[None]:
    """Tidy up after the last such block, unless it ran to its end. Call it while holding the run's lock."""
    _release_dvc(project)
    unfinished = project.private / "unfinished"
    if unfinished.exists():
        _remove_leftovers(project)
        for name in _REWRITTEN_IN_PLACE:
            _mend(project.root / name, unfinished / name)
    with atomic_folder(unfinished) as copies:
        for name in _REWRITTEN_IN_PLACE:
            with suppress(FileNotFoundError):
                shutil.copyfile(project.root / name, copies / name)
    yield
    shutil.rmtree(unfinished)


def _release_dvc(project: Project) -> None:
    """DVC's list of the paths in use blocks it for good if it is cut off, or names a process id now used again."""
    path = project.root / ".dvc" / "tmp" / "rwlock"
    with suppress(FileNotFoundError, ValueError):
        held, written = json.loads(path.read_bytes()), path.stat().st_mtime
        holders = [*held.get("write", {}).values(), *(each for of in held.get("read", {}).values() for each in of)]
        for pid in {holder["pid"] for holder in holders} - {os.getpid()}:
            with suppress(psutil.Error):
                if (process := psutil.Process(pid)).create_time() <= written and process.status() != "zombie":
                    raise TraplineError(f"{project.root} is in use by DVC, as process {pid}. Wait for it to end.")
    path.unlink(missing_ok=True)


def _remove_leftovers(project: Project) -> None:
    ours = (f"{folder}.*{PARTIAL}" for folder in ("", "data/**/", "out/**/", f"{project.private.name}/**/"))
    dvcs = (f"{folder}/**/.{'?' * 22}.tmp" for folder in (".dvc/cache", "data"))
    for path in [path for pattern in (*ours, *dvcs) for path in project.root.glob(pattern)]:
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


def _mend(path: Path, earlier: Path) -> None:
    """DVC's run cache gives back the stages that ended since."""
    from dvc.exceptions import DvcException
    from dvc.schema import COMPILED_LOCKFILE_SCHEMA, COMPILED_SINGLE_STAGE_SCHEMA
    from dvc.utils import strictyaml

    schema = COMPILED_LOCKFILE_SCHEMA if path.suffix == ".lock" else COMPILED_SINGLE_STAGE_SCHEMA
    with suppress(DvcException):  # A merge conflict is the user's to settle.
        if not path.exists() or b"\n<<<<<<< " in path.read_bytes() or strictyaml.load(str(path), schema)[0]:
            return
    if earlier.exists():
        with atomic_file(path) as partial:
            shutil.copyfile(earlier, partial)
    else:
        path.unlink()
