"""Timelapse's CSV export: `RelativePath`, `File`, `DateTime`, and the fields of the user's own template."""

from trapline.data.formats.contract import Labels
from trapline.data.formats.table import describe_images, file_tables, has_tags, tag_marks
from trapline.data.listing import Listing
from trapline.data.params import IngestParams
from trapline.errors import TraplineError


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
        images = describe_images(listing, file, table, params)
        # A MultiChoice field joins its choices with a bare comma.
        marks = tag_marks(table, images["file"][~table.flags("DeleteFlag")], params, separators=r"[;|]|,(?! )")
        parts.append(Labels.of(images, marks))
    return Labels.concat(parts)
