"""What every format is read into."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY
from trapline.data.masks import MASK

EMPTY, UNKNOWN = "empty", "unknown"
IMAGE_COLUMNS = {
    "file": "str",
    "location": "str",
    "sequence": "str",
    "frame": "float64",
    "taken": "datetime64[us]",
    "split": "str",
    "stated_width": "float64",
    "stated_height": "float64",
    "label_file": "str",
    "shows_person": "float64",
}
_MARK_COLUMNS = {"file": "str", "label": "str", **dict.fromkeys(XYXY, "float64")}
_MARK_FLAGS = ["boxed", "in_pixels", "by_sequence", "coarse", "inferred"]
_SPLIT_WORD = re.compile(r"(?<![a-z])(?:(cis|trans)[ _-]?)?(train|val|test)(?:ing|id|idation)?(?![a-z])")
_SPLIT_FOLDER = re.compile(_SPLIT_WORD.pattern + r"\d*")


@dataclass(frozen=True)
class Labels:
    """`images` has `IMAGE_COLUMNS`; `split` may also be `val` or `test`, and the stated size is the labels' own.
    `label_file` is the file that labels this image and no other, in the formats that have such files.
    `shows_person` is 1 where a table's row says so, and else missing.

    `marks` has a row for each label on an image:
        file, label   the label is missing if its class is not a listed one
        boxed         whether it claims a box; a box that can't be read has missing corners
        x1 … y2       shares of the picture, or pixels if `in_pixels`
        mask          only where a format has masks; see `data.masks`
        by_sequence   it was given to the whole sequence, and means "in at least one frame"
        coarse        the format ranks the label above species
        inferred      it says `EMPTY` only because the image has no box
    """

    images: pd.DataFrame
    marks: pd.DataFrame

    @classmethod
    def of(cls, images: Any, marks: Any) -> "Labels":
        """From anything that makes a DataFrame; columns that a format lacks may be left out."""
        marks = pd.DataFrame(marks)
        flags = {flag: marks[flag].eq(True).to_numpy() if flag in marks else False for flag in _MARK_FLAGS}
        columns = _MARK_COLUMNS | ({MASK: "str"} if MASK in marks and marks[MASK].notna().any() else {})
        return cls(_typed(pd.DataFrame(images), IMAGE_COLUMNS), _typed(marks, columns).assign(**flags))

    @classmethod
    def concat(cls, parts: Iterable["Labels"]) -> "Labels | None":
        parts = list(parts)
        if not parts:
            return None
        return cls(*(pd.concat([getattr(p, t) for p in parts], ignore_index=True) for t in ("images", "marks")))


def _typed(table: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
    table = table.reset_index(drop=True)
    return pd.DataFrame(
        {
            name: table[name].astype(kind) if name in table else pd.Series(index=table.index, dtype=kind)
            for name, kind in columns.items()
        }
    )


def corners(xyxy: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(XYXY, xyxy.reshape(-1, 4).T, strict=True))


def number(value: Any) -> float:
    try:
        return float(value) if math.isfinite(float(value)) else np.nan
    except (TypeError, ValueError, OverflowError):
        return np.nan


def split_in_name(name: str) -> str | None:
    """The split that a word in a label file's name gives, as in `cis_val_annotations` or `instances_train2017`."""
    found = {"_".join(filter(None, match)) for match in _SPLIT_WORD.findall(name.lower())}
    return re.sub(r".*_train", "train", found.pop()) if len(found) == 1 else None


@lru_cache(maxsize=4096)
def split_in_folders(folder: str) -> str | None:
    """The split that a folder of a path is named for, and for nothing else."""
    return next((split_in_name(part) for part in folder.lower().split("/") if _SPLIT_FOLDER.fullmatch(part)), None)
