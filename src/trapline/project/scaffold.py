"""Turning a folder into a project, without touching what is the user's."""

import os
from pathlib import Path

from trapline.errors import TraplineError
from trapline.files import PARTIAL, write_text
from trapline.project.data_folder import is_trapline_data
from trapline.project.dvc_file import COMMAND, render_dvc_file
from trapline.project.layout import METRICS, Project

_GIT_IGNORED = ("/data", "/out/*", f"!/{METRICS}", "/.trapline/", "/mlflow.db*", "/mlruns/", f"*{PARTIAL}")
_DVC_IGNORED = (f"*{PARTIAL}",)
_WAY_OUT = "Make an empty folder for the project and run trapline there."


def refuse_unsafe_folder(project: Project) -> None:
    root, pipeline = project.root, project.root / "dvc.yaml"
    if root in (Path.home().resolve(), Path(root.anchor)):
        raise TraplineError(f"{root} is a home folder or the top of a drive. {_WAY_OUT}")
    if not os.access(root, os.W_OK):
        raise TraplineError(f"{root} is read-only. {_WAY_OUT}")
    ours = pipeline.is_file() and COMMAND.encode() in pipeline.read_bytes()
    foreign = [] if ours else [root / name for name in ("dvc.yaml", "dvc.lock", "data.dvc", "out")]
    foreign += [] if is_trapline_data(project) else [project.path("data")]
    for path in foreign:
        if path.exists() and not (path.is_dir() and not any(path.iterdir())):
            raise TraplineError(f"{path} is not trapline's, and trapline would write over it. {_WAY_OUT}")


def create_missing_files(project: Project) -> None:
    if not (project.root / "dvc.yaml").exists():
        write_text(project.root / "dvc.yaml", render_dvc_file())
    if not project.path("cameras_csv").exists():
        from trapline.data.cameras import HEADER

        write_text(project.path("cameras_csv"), HEADER)
    for name, patterns in ((".gitignore", _GIT_IGNORED), (".dvcignore", _DVC_IGNORED)):
        path = project.root / name
        present = path.read_bytes() if path.exists() else b""
        if missing := [pattern for pattern in patterns if pattern.encode() not in present.splitlines()]:
            with path.open("ab") as stream:
                stream.write(("\n" * bool(present) + "\n".join(missing) + "\n").encode())
