"""COCO Camera Traps and plain COCO, in one JSON file or one for each split."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY, xywh_to_xyxy
from trapline.data.catalog import among
from trapline.data.formats.contract import EMPTY, Labels, corners, number, split_in_folders, split_in_name
from trapline.data.listing import Listing, folder_of, name_of
from trapline.data.masks import MASK, from_coco
from trapline.data.params import IngestParams
from trapline.data.times import parse_times
from trapline.errors import TraplineError
from trapline.files import read_json

_NO_BOX = [np.nan] * 4


def read(listing: Listing, params: IngestParams, masks: bool = False) -> Labels | None:
    """Drawing a mask takes far longer than reading a box, so it is done on request, and only for pictures at hand."""
    masked = set(listing.files).difference(listing.left_out) if masks else set()
    parts = (_read_file(listing, file, params, masked) for file in listing.ending(".json"))
    return Labels.concat(part for part in parts if part is not None)


def _read_file(listing: Listing, file: str, params: IngestParams, masked: set[str]) -> Labels | None:
    path = listing.root / file
    document = read_json(path)
    if not (isinstance(document, dict) and {"images", "annotations"} <= document.keys()):
        return None
    names = {_id(c["id"]): _id(c["name"]) for c in _records(document, "categories", ("id", "name"), path)}
    images = _images(_records(document, "images", ("id", "file_name"), path), path, params)
    images["file"] = listing.locate(images["file"], file, images["location"].fillna(""))
    images["split"] = split_in_name(name_of(file)) or split_in_folders(folder_of(file))
    annotations = _records(document, "annotations", ("image_id",), path)
    marks = _marks(annotations, names)

    files = images.drop_duplicates(["id", "file"]).set_index("id")["file"]
    if not files.index.is_unique:
        repeated = files.index[files.index.duplicated()][0]
        raise TraplineError(f"{path} gives two images the id '{repeated}'. Give each its own.")
    marks["file"] = files.reindex(marks["image_id"]).array
    if marks["file"].isna().any():
        stray = marks.loc[marks["file"].isna(), "image_id"].iloc[0]
        raise TraplineError(f"{path} has an annotation for the image id '{stray}', which it doesn't list. Remove it.")
    if masked:
        marks[MASK] = [
            from_coco(record.get("segmentation"), xyxy_px) if record.get("bbox") and picture in masked else None
            for record, picture, xyxy_px in zip(annotations, marks["file"], marks[XYXY].to_numpy(), strict=True)
        ]

    # Plain COCO has no class for empty: there, an image with no annotation is a background.
    if EMPTY not in names.values() and images[["location", "sequence"]].isna().all(axis=None):
        backgrounds = files[~among(files, marks["file"])]
        marks = pd.concat([marks, pd.DataFrame({"file": backgrounds, "label": EMPTY, "inferred": True})])
    return Labels.of(images, marks)


def _records(document: dict[str, Any], key: str, needed: tuple[str, ...], path: Path) -> list[dict[str, Any]]:
    """Taken out of the document, so that a large one is freed as it is read."""
    records = document.pop(key, None)
    if not isinstance(records, list):
        raise TraplineError(f"{path} has no list '{key}', which a COCO file needs. Export it again.")
    for place, record in enumerate(records, 1):
        for field in needed:
            if not isinstance(record, dict) or record.get(field) in (None, ""):
                raise TraplineError(f"{path}: entry {place} of '{key}' has no '{field}'. Add it, or remove the entry.")
    return records


def _id(value: Any) -> str | None:
    """Ids and locations are text in some files and numbers in others."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None else str(value).strip() or None


def _images(records: list[dict[str, Any]], path: Path, params: IngestParams) -> pd.DataFrame:
    def texts(field: str) -> pd.Series:
        return pd.Series([_id(record.get(field)) for record in records], dtype="str")

    def numbers(field: str) -> np.ndarray:
        return np.array([number(record.get(field, np.nan)) for record in records])

    # Roboflow and other tools stamp `date_captured` with the time of upload, and give no location.
    location = texts("location")
    taken = texts("datetime").fillna(texts("date_captured").where(location.notna()))
    return pd.DataFrame(
        {
            "id": texts("id"),
            "file": texts("file_name"),
            "location": location,
            "sequence": texts("seq_id"),
            "frame": numbers("frame_num"),
            "taken": parse_times(taken, path, params.date_order),
            "stated_width": numbers("width"),
            "stated_height": numbers("height"),
        }
    )


def _marks(records: list[dict[str, Any]], names: dict[str | None, str | None]) -> pd.DataFrame:
    xywh = np.full((len(records), 4), np.nan)
    boxed = np.zeros(len(records), bool)
    for row, record in enumerate(records):
        if box := record.get("bbox") or record.get("bbox_relative"):
            boxed[row] = True
            xywh[row] = [number(value) for value in box] if isinstance(box, list) and len(box) == 4 else _NO_BOX
    return pd.DataFrame(
        {
            "image_id": pd.Series([_id(record["image_id"]) for record in records], dtype="str"),
            "label": pd.Series([names.get(_id(record.get("category_id"))) for record in records], dtype="str"),
            **corners(xywh_to_xyxy(xywh)),
            "boxed": boxed,
            "in_pixels": [bool(record.get("bbox")) for record in records],
            "by_sequence": ~boxed & np.array([r.get("sequence_level_annotation") is True for r in records], bool),
        }
    )
