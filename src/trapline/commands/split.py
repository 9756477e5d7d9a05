"""The split alone."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from trapline.data.cameras import new_pins, read_pins
from trapline.data.data_set import UNKNOWN_CAMERA
from trapline.data.findings import describe_validation, refuse_if_stopped
from trapline.data.inspection import MISSING
from trapline.data.reading import read_catalog
from trapline.data.splitting import assign_splits, describe_splits
from trapline.data.tables import as_text
from trapline.data.validation import validate_catalog
from trapline.errors import TraplineError
from trapline.files import atomic_file
from trapline.progress import say
from trapline.project.layout import Project
from trapline.project.params_file import params_here

COLUMNS = ["file", "location", "sequence", "split"]


def split(
    folder: str | Path,
    out: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    cameras: str | Path | None = None,
    labels_only: bool = False,
) -> pd.DataFrame:
    """The split that a run would make of a labelled folder, also written to the CSV file `out`.

    It follows the `params.yaml` and `cameras.csv` of the current folder, if there are any, and changes neither.
    """
    folder, params = Path(folder), params_here(settings)
    if out is not None:
        _refuse_to_overwrite(Path(out), folder)
    if cameras is not None and not Path(cameras).is_file():
        raise TraplineError(f"{cameras} does not exist. Give a CSV file with the columns location and role.")
    pins = read_pins(Path(cameras or Project(Path()).path("cameras_csv")))

    catalog = read_catalog(folder, params.ingest, pictures=not labels_only)
    if catalog.images["failure"].eq(MISSING).all():
        say(f"{folder} has none of the images, so they are split by their labels alone.")
        catalog = read_catalog(folder, params.ingest, pictures=False)
    catalog, report = validate_catalog(catalog, params.validate_)
    say(describe_validation(report, with_refusals=False))
    refuse_if_stopped(report, str(folder), ignoring=["no_species"])
    pins += new_pins(catalog, pins, params.split, params.seed)
    catalog, summary = assign_splits(catalog, pins, params.split, params.seed)
    say(describe_splits(summary))

    table = catalog.images[COLUMNS].replace({"location": {UNKNOWN_CAMERA: ""}})
    if out is not None:
        with atomic_file(Path(out)) as partial:
            table.map(as_text).to_csv(partial, index=False, lineterminator="\n")
    return table


def _refuse_to_overwrite(out: Path, folder: Path) -> None:
    if out.resolve().is_relative_to(folder.resolve()):
        raise TraplineError(f"{out} is inside {folder}, which trapline never writes to. Choose a path outside it.")
    if out.is_dir() or out.suffix.lower() != ".csv":
        raise TraplineError(f"{out} is not the name of a CSV file. Give one such as splits.csv.")
    if out.exists() and out.read_bytes().partition(b"\n")[0].strip() not in (b"", ",".join(COLUMNS).encode()):
        raise TraplineError(f"{out} exists and is not a split that trapline wrote. Choose another name, or remove it.")
