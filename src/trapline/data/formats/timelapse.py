"""Timelapse's CSV export: `RelativePath`, `File`, `DateTime`, and the fields of the user's own template."""

import pandas as pd

from trapline.data.formats.contract import Labels
from trapline.data.formats.table import describe_images, file_tables, has_tags, tag_marks
from trapline.data.listing import Listing
from trapline.data.params import IngestParams
from trapline.data.tables import Table
from trapline.errors import TraplineError

_EPISODE = r"^(\d+):(\d+)\|\d+$"
"""As in `23:1|7`, the first of episode 23's seven frames. Timelapse writes it to any field that the user picks."""


def read(listing: Listing, params: IngestParams) -> Labels | None:
    parts = []
    for file, table in file_tables(listing, ["RelativePath"]):
        if not table.has("File"):
            continue
        if not has_tags(table, params):
            raise TraplineError(
                f"{table.path} has no column '{params.species_column or 'Species'}'. Name the one that holds the "
                "species with --set ingest.species_column=NAME, or those that count one species each with "
                f"--set 'ingest.count_columns=[NAME, NAME]'. It has: {', '.join(table.header)}."
            )
        images = _with_episodes(describe_images(listing, file, table, params), table)
        # A MultiChoice field joins its choices with a bare comma.
        marks = tag_marks(table, images["file"][~table.flags("DeleteFlag")], params, separators=r"[;|]|,(?! )")
        parts.append(Labels.of(images, marks))
    return Labels.concat(parts)


def _with_episodes(images: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Episodes are numbered from 1 each time a field is filled, so a number counts only within its folder."""
    for key in table.cells:
        if table.cells[key].str.strip().str.match(_EPISODE).any():
            episode = table.column(key).str.extract(_EPISODE)
            folder = table.column("RelativePath").fillna("").str.replace("\\", "/")
            return images.assign(sequence=folder + ":" + episode[0], frame=episode[1].astype(float))
    return images
