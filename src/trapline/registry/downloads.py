"""Bringing a version's files from the registry to this machine."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from trapline.errors import TraplineError
from trapline.files import atomic_folder, digest
from trapline.registry.aliases import ALIASES
from trapline.registry.connection import connect, open_existing
from trapline.registry.local import PRIVATE, LocalChampion
from trapline.registry.versions import RegisteredModel, Version

_URI = re.compile(r"models:/(?P<name>[\w.-]+)(?:@(?P<alias>[\w-]+)|/(?P<number>\d{1,9}))/?", re.ASCII)


def download_by_uri(uri: str, project: Path) -> tuple[Path, str]:
    """The bundle and its name. The registry is asked each time; a version's files are fetched once."""
    if not (parts := _URI.fullmatch(uri)):
        raise TraplineError(f"'{uri}' names no model. Write models:/NAME@ALIAS or models:/NAME/VERSION.")
    open_existing(project)
    with connect(project) as connection:
        model = RegisteredModel(connection, parts["name"])
        version = model.aliased(parts["alias"]) if parts["alias"] else model.version(parts["number"])
        if version is None:
            known = [f"@{alias}" for alias in model.required().aliases] + [f"/{v.number}" for v in model.versions()[:5]]
            raise TraplineError(f"{connection.location} has no {uri}. That model has: {', '.join(known) or 'nothing'}.")
        if held := held_locally(model, version):
            return held, str(version)
        folder = connection.location.project / PRIVATE / "models" / digest(version.run_id, version.number)
        with _lock(connection.location.project):
            if not folder.is_dir():
                with atomic_folder(folder) as partial:
                    model.download(version, partial)
    return folder, str(version)


def held_locally(model: RegisteredModel, version: Version) -> Path | None:
    copies = (LocalChampion(model.connection.location.project, alias) for alias in ALIASES)
    return next((local.folder for local in copies if local.record() == _record(version)), None)


def keep_champion(model: RegisteredModel, at_hand: Mapping[str, Mapping[str, Path]] | None = None) -> None:
    """Make the project's copy the registry's champion. `at_hand` has bundles by version, which need no download."""
    location = model.connection.location
    if not location.keeps_champion:
        return
    with _lock(location.project):
        local = LocalChampion(location.project, model.alias)
        if (champion := model.aliased()) is None or local.record() == _record(champion):
            return
        with local.replacing(_record(champion)) as folder:
            if parts := (at_hand or {}).get(champion.number):
                for name, part in parts.items():
                    shutil.copytree(part, folder / name, copy_function=shutil.copyfile)
            else:
                model.download(champion, folder)


def _record(version: Version) -> dict[str, str]:
    marks = {"identity": version.tags.get("identity", version.run_id), "weights": version.tags.get("weights", "")}
    return {"model": version.model, "version": version.number, **marks}


def _lock(project: Path) -> FileLock:
    (project / PRIVATE).mkdir(exist_ok=True)
    return FileLock(project / PRIVATE / "models.lock")
