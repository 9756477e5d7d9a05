"""From what a user calls a model to a folder that `Detector.load` reads. Only `models:/` imports MLflow."""

from pathlib import Path

from trapline.errors import TraplineError
from trapline.models.manifest import Manifest
from trapline.registry.bundle import runnable
from trapline.registry.local import LocalChampion

_SCHEME = "models:/"


def resolve_model(model: str | Path | None, project: Path) -> tuple[Path, str]:
    """The folder and the version's name, for a folder, `models:/NAME@ALIAS`, or None for the project's champion."""
    if model is None:
        local = LocalChampion(project)
        if (record := local.record()) is None:
            raise TraplineError(
                f"{project.absolute()} has no champion. Train one here with `trapline run`, or name a model folder "
                "with --model, such as out/arms/dinov2/model."
            )
        return runnable(local.folder), f"{record['model']} version {record['version']}"
    if str(model).startswith(_SCHEME):
        from trapline.registry.downloads import download_by_uri

        bundle, name = download_by_uri(str(model), project)
        return runnable(bundle), name
    folder = runnable(Path(model).expanduser())
    manifest = Manifest.load(folder)
    return folder, f"{manifest.arm} {manifest.weights_hash[:8]}"
