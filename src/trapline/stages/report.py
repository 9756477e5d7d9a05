"""The report stage."""

from pathlib import Path

from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.data.privacy import read_people, with_people
from trapline.files import read_json, write_json, write_text
from trapline.report.run_page import ArmResults, run_page
from trapline.stages.graph import ArmFolders


def report(
    active: list[str],
    catalog: Path,
    splits: Path,
    validation: Path,
    located: Path,
    augmented: Path,
    arms: dict[str, ArmFolders],
    registration: Path,
    promotion: Path,
    out: Path,
) -> None:
    """Write the page that a person reads, and every arm's metrics in one file."""
    truth = with_people(Catalog.load(splits), read_people(located))
    results = {name: ArmResults.load(truth, **vars(arms[name])) for name in active}
    sheets = {"augmented": augmented, "located": located}
    page = run_page(
        truth,
        Pictures(catalog),
        results,
        sheets={name: folder / "contact-sheet.jpg" for name, folder in sheets.items()},
        located=read_json(located / "located.json"),
        validation=read_json(validation / "validation.json"),
        splits=read_json(splits / "splits.json"),
        registration=read_json(registration / "registration.json"),
        promotion=read_json(promotion / "promotion.json"),
    )
    write_text(out / "index.html", page)
    write_json(out / "metrics.json", {name: arm.assessment.metrics for name, arm in results.items()})
