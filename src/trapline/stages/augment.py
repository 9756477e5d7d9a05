"""Add varied copies of the train images."""

from pathlib import Path

from trapline.data.augmentation import write_copies
from trapline.data.catalog import Catalog
from trapline.data.contact_sheet import write_contact_sheet
from trapline.data.params import AugmentParams
from trapline.data.pictures import Pictures


def augment(params: AugmentParams, seed: int, catalog: Path, located: Path, out: Path) -> None:
    """Write the copies, their catalog, and a contact sheet to check them by eye."""
    originals = Catalog.load(located)
    copies = write_copies(originals, Pictures(catalog), params, seed, out)
    copies.save(out)
    write_contact_sheet(originals, copies, Pictures(catalog, out), out / "contact-sheet.jpg")
