"""Validation alone."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trapline.data.reading import read_catalog
from trapline.data.validation import validate_catalog
from trapline.project.layout import Project
from trapline.project.params_file import ParamsFile
from trapline.stages.params import Params


def check(folder: str | Path, settings: Mapping[str, Any] | None = None, labels_only: bool = False) -> dict[str, Any]:
    """What `validation.json` would hold for a labelled folder; `trainable` says whether a run would accept it.

    `settings`, with dotted keys, hold for this call alone. `labels_only` opens no image.
    """
    params = params_here(settings)
    catalog = read_catalog(Path(folder), params.ingest, pictures=not labels_only)
    return validate_catalog(catalog, params.validate_)[1]


def params_here(settings: Mapping[str, Any] | None) -> Params:
    """The current folder's `params.yaml`, or the defaults, with `settings` on top. Nothing is saved."""
    params_file = ParamsFile(Project(Path()).params_file)
    params_file.set(settings or {})
    return params_file.params()
