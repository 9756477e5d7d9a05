"""Downloading a public data set."""

from pathlib import Path

from trapline.data.download import Archive, fetch_archive
from trapline.errors import TraplineError

DATA_SETS = {
    "cct20": (
        "https://storage.googleapis.com/public-datasets-lila/caltechcameratraps",
        (
            Archive(
                "eccv_18_annotations.tar.gz",
                "eccv_18_annotation_files",
                sha256="e31d0162d411fb031ba4741758a54fa15cc7257df6f344581f5fda612b2cc974",
            ),
            Archive("eccv_18_all_images_sm.tar.gz", "eccv_18_all_images_sm"),
        ),
    )
}


def fetch(name: str, out: str | Path | None = None, mirror: str | None = None) -> Path:
    """Download and unpack a data set into `out`, by default a folder of its name. What is already there is kept."""
    if name not in DATA_SETS:
        raise TraplineError(f"There is no data set '{name}'. Choose from: {', '.join(DATA_SETS)}.")
    url, archives = DATA_SETS[name]
    folder = Path(out or name)
    for archive in archives:
        fetch_archive(archive, mirror or url, folder)
    return folder
