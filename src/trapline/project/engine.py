"""Driving DVC."""

import logging
import os
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from dvc.exceptions import DvcException
from dvc.repo import Repo
from scmrepo.exceptions import SCMError
from scmrepo.git import Git

from trapline.errors import TraplineError, describe, is_full_disk
from trapline.files import PARTIAL
from trapline.project.layout import Project, place
from trapline.project.worker import worker

_STAGE = "trapline.commands.stage:stage"


class Engine:
    """For the project in the current folder. Targets are relative, as DVC reads `@` and `:` in them as syntax."""

    def __init__(self, project: Project) -> None:
        self.project = project
        with self._explained():
            self.repo = _open(project.root) if (project.root / ".dvc").is_dir() else _initialise(project.root)

    def pull_data(self) -> None:
        try:
            self.repo.pull(["data.dvc"])
        except DvcException as error:
            raise TraplineError(
                f"{self.project.path('data')} is missing, and neither DVC's cache nor a remote has it. Set the remote "
                "with `dvc remote add`, or delete data.dvc to start again from --data."
            ) from error

    def track_data(self) -> None:
        with self._explained():
            self.repo.add(place("data"))

    def reproduce(self, stage: str) -> None:
        """Bring a stage, and all before it, up to date."""
        # `trapline` must be found whether or not its environment is activated, and after `pip install --user`.
        schemes = sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")
        path = os.pathsep.join([*(sysconfig.get_path("scripts", each) for each in schemes), *os.get_exec_path()])
        with worker(_STAGE) as variables, self._explained(), patch.dict(os.environ, variables, PATH=path):
            self.repo.reproduce([stage])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Of DVC's chatter, only which stage is running; of its errors, one message."""
        handlers = logging.getLogger("dvc").handlers
        for handler in handlers:
            handler.addFilter(_is_news)
        try:
            yield
        except Exception as error:
            if is_full_disk(error):
                raise TraplineError(f"{self.project.root}: {describe(error)}") from error
            if not isinstance(error, DvcException):
                raise
            cause = f": {error.__cause__}" if error.__cause__ else ""
            raise TraplineError(f"DVC stopped: {error}{cause}. The same command goes on from here.") from error
        finally:
            for handler in handlers:
                handler.removeFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    return record.levelno > logging.INFO or str(record.msg).startswith(("Running stage", "Stage '%s' is cached"))


def _open(root: Path) -> Repo:
    """A project that was downloaded as an archive, or copied out of a larger repository, has lost its .git."""
    if not any((folder / ".git").exists() for folder in (root, *root.parents)):
        _start_git(root)
    return Repo(str(root))


def _initialise(root: Path) -> Repo:
    """In the git repository around the folder, or in a new one where there is none or it ignores the folder."""
    try:
        with Git(str(root)) as git:
            top = Path(git.root_dir).resolve()
            if top == root or not git.is_ignored(str(root / ".dvc")):
                return Repo.init(str(root), subdir=top != root)
    except SCMError:
        pass
    _start_git(root)
    return Repo.init(str(root))


def _start_git(root: Path) -> None:
    with tempfile.TemporaryDirectory(PARTIAL, ".git-", root) as scratch:  # Half a .git could not be started again.
        Git.init(scratch).close()
        Path(scratch, ".git").rename(root / ".git")
