"""Timelapse's CSV export: `RelativePath`, `File`, `DateTime`, and the fields of the user's own template."""

import pandas as pd

from trapline.data.formats.contract import EMPTY, Labels
from trapline.data.formats.table import describe_images, file_tables, species_columns, species_marks
from trapline.data.listing import Listing
from trapline.data.params import IngestParams
from trapline.errors import TraplineError


def read(listing: Listing, params: IngestParams) -> Labels | None:
    parts = []
    for file, table in file_tables(listing):
        if not (table.has("RelativePath") and table.has("File")):
            continue
        columns = species_columns(table, params)
        if not columns:
            raise TraplineError(
                f"{table.path} has no column '{params.species_column or 'Species'}'. Name the one that holds the "
                f"species with --set ingest.species_column=NAME. It has: {', '.join(table.header)}."
            )
        images = describe_images(listing, file, table, params)
        files = images["file"][~table.flags("DeleteFlag")]
        tags = species_marks(table, files, columns)
        tags = tags.assign(label=tags["label"].astype("str").str.split(",")).explode("label")  # A MultiChoice field.
        empties = pd.DataFrame({"file": files[table.flags("Empty", "Blank")], "label": EMPTY})
        parts.append(Labels.of(images, pd.concat([tags, empties])))
    return Labels.concat(parts)
