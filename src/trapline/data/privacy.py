"""Which pictures may not be shown, because they may hold a person."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import pandas as pd

from trapline.data.catalog import Catalog, among
from trapline.data.detections import score
from trapline.data.labels import category
from trapline.files import read_json, write_json

_PEOPLE = "people.json"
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


def with_people(catalog: Catalog, files: Collection[str]) -> Catalog:
    """These files flagged as showing a person, beside those that are already."""
    images = catalog.images
    person = among(images["file"], pd.Series(list(files))) | images.get("person", False)
    return replace(catalog, images=images.assign(person=person))


def write_people(located: Path, files: Collection[str]) -> None:
    if files:
        write_json(located / _PEOPLE, sorted(files))


def read_people(located: Path) -> list[str]:
    """The files, of any split, that `locate` knew to show a person."""
    return read_json(located / _PEOPLE) if (located / _PEOPLE).is_file() else []
