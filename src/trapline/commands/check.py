"""Validation alone."""

from pathlib import Path
from typing import Any

from trapline.data.reading import read_catalog
from trapline.data.validation import validate_catalog
from trapline.project.layout import Project
from trapline.stages.params import Params


def check(folder: str | Path, params: Params | None = None, labels_only: bool = False) -> dict[str, Any]:
    """What `validation.json` would hold for a labelled folder; `trainable` says whether a run would accept it.

    `params` are by default those of the project in the current folder. `labels_only` opens no image.
    """
    params = params or params_here()
    catalog = read_catalog(Path(folder), params.ingest, pictures=not labels_only)
    return validate_catalog(catalog, params.validate_)[1]


def params_here() -> Params:
    """The current folder's settings if it is a trapline project, and else the defaults."""
    project = Project(Path())
    is_project = project.private.is_dir() or project.path("cameras_csv").exists()
    return Params.load(project.params_file) if is_project and project.params_file.exists() else Params()
