"""Validation alone."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trapline.data.reading import read_catalog
from trapline.data.validation import validate_catalog
from trapline.project.params_file import params_here


def check(folder: str | Path, settings: Mapping[str, Any] | None = None, labels_only: bool = False) -> dict[str, Any]:
    """What `validation.json` would hold for a labelled folder; `trainable` says whether a run would accept it.

    `settings`, with dotted keys, hold for this call alone. `labels_only` opens no image.
    """
    params = params_here(settings)
    catalog = read_catalog(Path(folder), params.ingest, pictures=not labels_only)
    return validate_catalog(catalog, params.validate_)[1]
