"""Keeping two processes out of one another's way, and going on from a run that was killed or ran out of disk."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
from dvc.config import Config
from dvc.exceptions import DvcException
from dvc.lock import LockError, make_lock
from filelock import FileLock, Timeout

from trapline.errors import TraplineError
from trapline.files import PARTIAL, atomic_folder, copy_file
from trapline.progress import say
from trapline.project.layout import Project

_REWRITTEN_IN_PLACE = ("dvc.lock", "data.dvc")
"""By DVC, which empties each before it writes."""
_PATIENCE_S = 0.5
"""For the stage of a run that was just killed to notice."""


@contextmanager
def exclusive(project: Project, job: str, holder: str) -> Iterator[None]:
    """The system lets go of the lock when its process ends, however that happens."""
    try:
        lock = FileLock(project.locks / f"{job}.lock", timeout=_PATIENCE_S).acquire()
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
    unfinished = project.private / "unfinished"
    with _dvc_kept_out(project):
        _release_dvc(project)
        if unfinished.exists():
            _refuse_live_stages(project)
            _remove_leftovers(project)
            for name in _REWRITTEN_IN_PLACE:
                _mend(project.root / name, unfinished / name, project.private / "damaged" / name)
        with atomic_folder(unfinished) as copies:
            for name in _REWRITTEN_IN_PLACE:
                with suppress(FileNotFoundError):
                    shutil.copyfile(project.root / name, copies / name)
    yield
    shutil.rmtree(unfinished)


@contextmanager
def _dvc_kept_out(project: Project) -> Iterator[None]:
    """DVC holds this lock whenever it writes. It lets go while a stage runs, and is then in its `rwlock`."""
    folder = project.root / ".dvc" / "tmp"
    with ExitStack() as held:
        try:
            if folder.is_dir():
                by_link = Config(str(folder.parent))["core"].get("hardlink_lock", False)
                held.enter_context(make_lock(str(folder / "lock"), str(folder), hardlink_lock=by_link))
        except LockError as error:
            raise TraplineError(f"{project.root} is in use by DVC. Wait for it to end.") from error
        except DvcException as error:
            raise TraplineError(f"{folder.parent}: {error}. Mend DVC's configuration.") from error
        yield


def _refuse_live_stages(project: Project) -> None:
    """A stage outlives a `dvc repro` that is killed, and what it has half written is no leftover."""
    for lock in project.locks.glob("*.lock"):
        if lock.stem != "run":
            with exclusive(project, lock.stem, f"the stage {lock.stem}, in another process"):
                pass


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
    at_top = (f".{'?' * 32}", ".git-*")  # Not a download, which `trapline fetch` goes on from.
    ours = (f"{start}{PARTIAL}" for start in (*at_top, "data/**/.*", "out/**/.*", f"{project.private.name}/**/.*"))
    dvcs = (f"{folder}/**/.{'?' * 22}.tmp" for folder in (".dvc/cache", "data"))
    for path in [path for pattern in (*ours, *dvcs) for path in project.root.glob(pattern)]:
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


def _mend(path: Path, earlier: Path, aside: Path) -> None:
    """DVC's run cache gives back the stages that ended since. The fault may be in a user's edit, so it is kept."""
    from dvc.schema import COMPILED_LOCKFILE_SCHEMA, COMPILED_SINGLE_STAGE_SCHEMA
    from dvc.utils import strictyaml

    schema = COMPILED_LOCKFILE_SCHEMA if path.suffix == ".lock" else COMPILED_SINGLE_STAGE_SCHEMA
    with suppress(DvcException):  # A merge conflict is the user's to settle.
        if not path.exists() or b"\n<<<<<<< " in path.read_bytes() or strictyaml.load(str(path), schema)[0]:
            return
    if path.stat().st_size:
        copy_file(path, aside)
        say(f"DVC can't read {path.name}, so it is put back as it was before the last run. A copy is in {aside}.")
    if earlier.exists():
        copy_file(earlier, path)
    else:
        path.unlink()
