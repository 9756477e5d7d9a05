"""From what a user calls a model to its files. Only `models:/` imports MLflow."""

from pathlib import Path

from trapline.errors import TraplineError
from trapline.models.manifest import Manifest
from trapline.registry.bundle import exports_in, runnable, runnables
from trapline.registry.local import LocalChampion, version_record

SCHEME = "models:/"


def find_model(model: str | Path | None, project: Path) -> tuple[Path, str]:
    """The bundle or model folder, and its version's name. `model` is a folder, `models:/…`, or None: the champion."""
    if str(model).startswith(SCHEME):
        from trapline.registry.downloads import download_by_uri

        return download_by_uri(str(model), project)
    if model is None and LocalChampion(project).record() is None:
        raise TraplineError(
            f"{project.absolute()} has no champion. Train one here with `trapline run`, or name a model folder "
            "with --model, such as out/arms/dinov2/model."
        )
    folder = LocalChampion(project).folder if model is None else Path(model).expanduser()
    manifest, record = Manifest.load(runnable(folder)), version_record(folder)
    parts = {*exports_in(folder), *runnables(folder)}
    if others := [part.name for part in parts if Manifest.load(part).weights_hash != manifest.weights_hash]:
        raise TraplineError(
            f"{folder} mixes two models: {min(others)}/ has other weights than {runnable(folder).name}/. Let its copy "
            "finish, or delete it and copy it again."
        )
    if record and record["weights"] == manifest.weights_hash:  # Halfway through a copy, they are of two versions.
        return folder, f"{record['model']} version {record['version']}"
    return folder, f"{manifest.arm} {manifest.weights_hash[:8]}"


def resolve_model(model: str | Path | None, project: Path) -> tuple[Path, str]:
    """The same, with the folder that `Detector.load` should read."""
    folder, name = find_model(model, project)
    return runnable(folder), name
