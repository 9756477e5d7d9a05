"""Any CSV or Excel table with a row for each file: its species, its camera, or both."""

import re
from collections.abc import Collection, Iterator

import pandas as pd

from trapline.data.boxes import XYXY
from trapline.data.formats.contract import EMPTY, Labels, split_in_name
from trapline.data.labels import category
from trapline.data.listing import Listing, folder_of
from trapline.data.meaning import label_key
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
_FLAGS = {EMPTY: ("empty", "blank", "is_blank"), "person": ("person", "human"), "vehicle": ("vehicle",)}
_FOOTER = r"(grand |sub)?(totals?|sum|summe):?|[`~=_*-]+"
_POSITION = r"\d+(\s*[/|]\s*|\s+of\s+| )\d+"
"""As in `2 of 3`, which cameras call the sequence, though it is the frame's place in it."""
_EPISODE = r"^(\d+):(\d+)\|\d+$"
"""As in `23:1|7`, the first of episode 23's seven frames. Timelapse writes it to any field that the user picks."""


def read(listing: Listing, params: IngestParams) -> Labels | None:
    parts = []
    for file, table in file_tables(listing):
        if has_tags(table, params):
            images = describe_images(listing, file, table, params)
            parts.append(Labels.of(images, tag_marks(table, images["file"], params)))
    return Labels.concat(parts)


def file_tables(listing: Listing, wanted: Collection[str] = FILE) -> Iterator[tuple[str, Table]]:
    """The tables that have a column of files. Timelapse keeps outdated exports in `Backups`."""
    for file in listing.ending(*TABLE_SUFFIXES):
        if "backups" not in folder_of(file).lower().split("/") and (table := read_table(listing.root / file, wanted)):
            yield file, table


def describe_images(listing: Listing, file: str, table: Table, params: IngestParams) -> pd.DataFrame:
    """A row for each row of the table that names a file."""
    paths, cameras = table.column(*FILE), table.first_filled(*CAMERA)
    paths = paths.mask(paths.str.lower().str.fullmatch(_FOOTER))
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
    sequences = (table.column(name) for name in _SEQUENCE if table.has(name))
    sequence = next((names for names in sequences if not names.dropna().str.fullmatch(_POSITION).all()), None)
    images = pd.DataFrame(
        {
            "file": paths,
            "location": cameras,
            "sequence": sequence,
            "frame": table.numbers("frame", "frame_num", "frame_number"),
            "taken": taken,
            "split": splits.map({name: split_in_name(name) for name in splits.dropna().unique()}),
            "shows_person": pd.Series(1.0, paths.index).where(shows_person(table, params)),
        }
    )
    images = (_with_episodes(images, table) if table.has("RelativePath") else images).dropna(subset="file")
    return images.assign(file=listing.locate(images["file"], file, images["location"].fillna("")))


def _with_episodes(images: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Episodes are numbered from 1 each time a field is filled, so a number counts only within its folder."""
    for key in table.cells:
        if table.cells[key].str.strip().str.match(_EPISODE).any():
            episode = table.column(key).str.extract(_EPISODE)
            folder = table.column("RelativePath").fillna("").str.replace("\\", "/")
            return images.assign(sequence=folder + ":" + episode[0], frame=episode[1].astype(float))
    return images


def shows_person(table: Table, params: IngestParams) -> pd.Series:
    """Marks the rows that flag, count or name a person."""
    rows = pd.Series(False, table.cells.index)
    for name in filter(table.has, (*_FLAGS["person"], *params.count_columns)):
        if category(name) == "person":
            rows |= table.flags(name)
    for cells in map(table.column, _species_columns(table, params)):
        rows |= cells.isin([cell for cell in cells.dropna().unique() if category(cell) == "person"])
    return rows


def has_tags(table: Table, params: IngestParams) -> bool:
    return bool(_species_columns(table, params)) or table.has(*params.count_columns)


def _species_columns(table: Table, params: IngestParams) -> list[str]:
    """The species column, and any numbered ones for further species, such as `Species2`. A flag is not one."""
    for name in [params.species_column] if params.species_column else _SPECIES:
        columns = [key for key in table.cells if re.fullmatch(re.escape(column_key(name)) + r"\d?", key)]
        if columns := [key for key in columns if name == "species" or not table.is_flag(key)]:
            return columns
    return []


def tag_marks(table: Table, files: pd.Series, params: IngestParams, separators: str = "[;|]") -> pd.DataFrame:
    """The labels of the rows in `files`."""
    columns = _species_columns(table, params)
    cells = pd.concat([files.iloc[:0], *map(table.column, columns)]).dropna()
    marks = cells.to_frame("label").join(files.rename("file"), how="inner")
    if all(map(table.has, _CORNERS)):
        if len(columns) != 1:
            raise TraplineError(f"{table.path} has one box but several species to a row. Give each box its own row.")
        xyxy = pd.DataFrame({ours: table.numbers(theirs) for ours, theirs in zip(XYXY, _CORNERS, strict=True)})
        return marks.join(xyxy.assign(boxed=xyxy.notna().any(axis=1), in_pixels=bool((xyxy > 2).any(axis=None))))
    names = _names_in(list(marks["label"].unique()), separators)
    flagged = {label: table.flags(*columns) for label, columns in _FLAGS.items()}
    flagged |= {name: _is_counted(table, name) for name in params.count_columns}
    return pd.concat(
        [
            marks.merge(names, on="label").drop(columns="label").rename(columns={"name": "label"}),
            *(pd.DataFrame({"file": files[rows], "label": label}) for label, rows in flagged.items()),
        ]
    )


def _names_in(cells: list[str], separators: str) -> pd.DataFrame:
    """Each `label` with each `name` in it. `deer, fox` is two only if each is a label too, unlike `squirrel, grey`."""
    parts = [(cell, part.strip()) for cell in cells for part in re.split(separators, cell) if part.strip()]
    known, rows = {label_key(part) for _, part in parts}, []
    for cell, part in parts:
        listed = re.split(r"\s*[,&+]\s*|\s+and\s+", part)
        rows += [(cell, name) for name in (listed if known.issuperset(map(label_key, listed)) else [part])]
    return pd.DataFrame(rows, columns=["label", "name"], dtype="str")


def _is_counted(table: Table, name: str) -> pd.Series:
    if not table.has(name):
        raise TraplineError(
            f"{table.path} has no column '{name}'. Correct ingest.count_columns. It has: {', '.join(table.header)}."
        )
    return table.flags(name) if table.is_flag(name) else table.numbers(name) > 0
