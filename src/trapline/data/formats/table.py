"""Any CSV or Excel table with a row for each file: its species, its camera, or both."""

import re
from collections.abc import Iterator

import pandas as pd

from trapline.data.boxes import XYXY
from trapline.data.formats.contract import Labels, split_in_name
from trapline.data.listing import Listing
from trapline.data.params import IngestParams
from trapline.data.tables import TABLE_SUFFIXES, Table, column_key, read_table
from trapline.data.times import parse_times
from trapline.errors import TraplineError

FILE = ("relative_file_path", "file_path", "file", "file_name", "image_path", "image", "image_name", "photo", "path")
CAMERA = (
    *("location", "location_id", "location_name", "station", "station_id", "camera", "camera_id", "camera_name"),
    *("cam", "trap", "site", "site_id", "placename", "deployment", "deployment_id"),
)
_FOLDER = ("relative_path", "directory", "folder")
_SEQUENCE = ("sequence", "sequence_id", "seq_id", "seq", "burst", "burst_id", "event_id", "event")
_TIME = ("datetime", "date_time_original", "timestamp", "taken", "date_captured")
_SPECIES = ("species", "common_name", "species_name", "scientific_name", "label", "class", "category", "animal", "tag")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read(listing: Listing, params: IngestParams) -> Labels | None:
    parts = []
    for file, table in file_tables(listing):
        if columns := species_columns(table, params):
            images = describe_images(listing, file, table, params)
            parts.append(Labels.of(images, species_marks(table, images["file"], columns)))
    return Labels.concat(parts)


def file_tables(listing: Listing) -> Iterator[tuple[str, Table]]:
    """The tables that have a column of files."""
    for file in listing.ending(*TABLE_SUFFIXES):
        if table := read_table(listing.root / file, FILE):
            yield file, table


def describe_images(listing: Listing, file: str, table: Table, params: IngestParams) -> pd.DataFrame:
    """A row for each row of the table that names a file."""
    paths, cameras = table.column(*FILE), table.column(*CAMERA)
    bare = ~paths.str.contains(r"[/\\]", na=True)
    folders = table.column(*_FOLDER).str.rstrip("/\\")
    paths = paths.mask(bare & folders.notna(), folders + "/" + paths)
    table.refuse(cameras, cameras.str.contains("://", na=False), "is a URL, not a camera. Rename that column")

    when = table.column(*_TIME)
    if not table.has(*_TIME) and table.has("time"):
        day = table.column("date").str.removesuffix(" 00:00:00")
        day = parse_times(day, table.path, params.date_order).dt.strftime("%Y-%m-%d").astype("str").fillna(day)
        when = day + " " + table.column("time")
    taken = parse_times(when, table.path, params.date_order)
    table.refuse(when, taken.isna(), "is not a date and time. Write it like 2024-02-01 13:05:00")

    splits = table.column("split")
    images = pd.DataFrame(
        {
            "file": paths,
            "location": cameras,
            "sequence": table.column(*_SEQUENCE),
            "frame": table.numbers("frame", "frame_num", "frame_number"),
            "taken": taken,
            "split": splits.map({name: split_in_name(name) for name in splits.dropna().unique()}),
        }
    ).dropna(subset="file")
    return images.assign(file=listing.locate(images["file"], file, images["location"].fillna("")))


def species_columns(table: Table, params: IngestParams) -> list[str]:
    """The species column, and any numbered ones for further species, such as `Species2`."""
    for name in [params.species_column] if params.species_column else _SPECIES:
        if columns := [key for key in table.cells if re.fullmatch(re.escape(column_key(name)) + r"\d?", key)]:
            return columns
    return []


def species_marks(table: Table, files: pd.Series, columns: list[str]) -> pd.DataFrame:
    marks = pd.concat(pd.DataFrame({"file": files, "label": table.column(column)}) for column in columns).dropna()
    if all(map(table.has, _CORNERS)):
        if len(columns) > 1:
            raise TraplineError(f"{table.path} has one box but several species to a row. Give each box its own row.")
        xyxy = pd.DataFrame({ours: table.numbers(theirs) for ours, theirs in zip(XYXY, _CORNERS, strict=True)})
        return marks.join(xyxy.assign(boxed=xyxy.notna().any(axis=1), in_pixels=bool((xyxy > 2).any(axis=None))))
    marks = marks.assign(label=marks["label"].str.split(r"[;|]", regex=True)).explode("label")
    return marks[marks["label"].astype("str").str.strip() != ""]
