"""Read the user's files, once."""

from pathlib import Path

from trapline.data.params import IngestParams
from trapline.data.reading import ingest_data


def ingest(params: IngestParams, data: Path, out: Path) -> None:
    """Write the catalog of every data set in `data`, and pack the pictures."""
    ingest_data(data, params, out).save(out)
