"""Pages of train images with their boxes, to check by eye. They show no person."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY, to_px
from trapline.data.catalog import Catalog
from trapline.data.decoding import encode_jpeg
from trapline.data.pictures import Pictures
from trapline.data.preprocessing import letterbox
from trapline.data.privacy import files_with_people

_TILE_HW, _PAIRS_ACROSS, _PAIRS = (192, 256), 3, 12
_ORIGINAL, _COPY = (255, 255, 255), (255, 200, 0)


def write_contact_sheet(originals: Catalog, copies: Catalog, pictures: Pictures, path: Path) -> list[str]:
    """Originals, each beside a copy. Returns the files shown."""
    shown = copies.images[~copies.images["source"].isin(files_with_people(originals))].sort_values("hash")
    shown = shown.drop_duplicates("source").merge(copies.boxes.drop_duplicates("file")[["file", "label"]])
    shown = _classes_in_turn(shown).head(_PAIRS)
    pairs = [
        np.hstack([_tile(originals, pictures, source, _ORIGINAL), _tile(copies, pictures, file, _COPY)])
        for source, file in zip(shown["source"], shown["file"], strict=True)
    ]
    _write(pairs, path)
    return [*shown["source"], *shown["file"]]


def write_machine_boxes(train: Catalog, pictures: Pictures, path: Path) -> list[str]:
    """Images with model-labelled boxes. Returns the files shown."""
    shown = train.images[~train.images["file"].isin(files_with_people(train))].sort_values("hash")
    shown = shown.merge(train.boxes[train.boxes["machine"]].drop_duplicates("file")[["file", "label"]])
    files = _classes_in_turn(shown).head(2 * _PAIRS)["file"].tolist()
    tiles = [_tile(train, pictures, file, _COPY) for file in files]
    _write([np.hstack(tiles[start : start + 2]) for start in range(0, len(tiles), 2)], path)
    return files


def _classes_in_turn(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(turn=rows.groupby("label").cumcount()).sort_values(["turn", "label"])


def _write(pairs: list[np.ndarray], path: Path) -> None:
    height, width = _TILE_HW[0] + 8, 2 * _TILE_HW[1] + 12
    sheet = np.full((max(1, -(-len(pairs) // _PAIRS_ACROSS)) * height, _PAIRS_ACROSS * width, 3), 255, np.uint8)
    for number, pair in enumerate(pairs):
        row, column = divmod(number, _PAIRS_ACROSS)
        sheet[row * height + 4 :, column * width + 6 :][: pair.shape[0], : pair.shape[1]] = pair
    path.write_bytes(encode_jpeg(sheet, 85))


def _tile(catalog: Catalog, pictures: Pictures, file: str, colour: tuple[int, int, int]) -> np.ndarray:
    view = letterbox(pictures.read(file, 2 * max(_TILE_HW)), _TILE_HW)
    xyxy_norm = view.from_picture(catalog.boxes.loc[catalog.boxes["file"].eq(file), XYXY].to_numpy())
    for x1, y1, x2, y2 in to_px(xyxy_norm, view.pixels).round().astype(int).tolist():
        cv2.rectangle(view.pixels, (x1, y1), (x2, y2), colour, 1)
    return view.pixels
