"""Which pictures may not be shown, because they may hold a person."""

import pandas as pd

from trapline.data.catalog import Catalog
from trapline.data.detections import score
from trapline.data.labels import category

PERSON_SCORE = 0.05
"""Low, since hiding a picture of an animal costs little."""


def files_with_people(catalog: Catalog, detections: pd.DataFrame | None = None) -> set[str]:
    """The files labelled or detected as a person, the rest of their sequences, and any copies of those."""
    tables = [catalog.boxes, catalog.tags]
    if detections is not None:
        likeliest = ~detections.duplicated(["file", "box"])
        tables.append(detections[likeliest | (score(detections) >= PERSON_SCORE)])
        tables[-1] = tables[-1][tables[-1]["confidence"] >= PERSON_SCORE]
    files: set[str] = set()
    for table in tables:
        people = [label for label in table["label"].dropna().unique() if category(label) == "person"]
        files.update(table.loc[table["label"].isin(people), "file"])
    images = catalog.images
    if "person" in images:
        files.update(images.loc[images["person"].eq(True), "file"])
    sequences = images.loc[images["file"].isin(files), "sequence"].dropna()
    files.update(images.loc[images["sequence"].isin(sequences), "file"])
    if "source" in images:
        files.update(images.loc[images["source"].isin(files), "file"])
    return files
