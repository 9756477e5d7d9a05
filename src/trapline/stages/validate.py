"""Check the catalog before anything is trained on it."""

from pathlib import Path

from trapline.data.catalog import Catalog
from trapline.data.findings import describe_validation, refuse_if_stopped
from trapline.data.params import ValidateParams
from trapline.data.validation import validate_catalog
from trapline.files import write_json
from trapline.progress import say


def validate(params: ValidateParams, catalog: Path, out: Path) -> None:
    """Keep the usable images and list the rest, or stop if the scores would be meaningless."""
    usable, report = validate_catalog(Catalog.load(catalog), params)
    say(describe_validation(report, with_refusals=False))
    refuse_if_stopped(report, ", ".join(f"data/{data_set['name']}" for data_set in report["data_sets"]))
    usable.save(out)
    write_json(out / "validation.json", report)
