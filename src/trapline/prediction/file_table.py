"""Each file's camera and sequence."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pandas as pd

from trapline.data.bursts import find_bursts
from trapline.data.listing import folder_of

GAP_S = 60
LONGEST_SEQUENCE = 1000
"""A stopped clock or a fast time-lapse would make a whole card one sequence, and a sequence is held in memory."""
_CARD_FOLDERS = re.compile(r"(^|/)(DCIM(/\d{3}\w*)?|[1-9]\d\d[A-Z_]\w{4})$", re.IGNORECASE)
_COLUMNS = {
    "file": "str",
    "failure": object,
    "fingerprint": object,
    "key": object,
    "reused": object,
    "width": "Int64",
    "height": "Int64",
    "taken": "datetime64[us]",
    "serial": object,
    "frame_rate": float,
    "frames": object,
}


def camera_of(file: str, top: str) -> str:
    """A file's folder, less a card's own `DCIM/100RECNX`. `top` names the camera of the files at the top."""
    return _CARD_FOLDERS.sub("", folder_of(file)) or top


def file_table(rows: Iterator[dict[str, Any]], top: str) -> pd.DataFrame:
    """A row for each file, by camera and then by time, with a sequence's files together.

    Besides what `Looker` gives:
        camera      see `camera_of`
        sequence    a burst or a video, named after its first file
        position    in the sequence, from 1
        pictures    how many of the file's frames the model saw
        last_frame  of a video
    """
    blocks = iter(lambda: list(islice(rows, 500)), [])
    files = pd.concat(pd.DataFrame(block, columns=list(_COLUMNS)).astype(_COLUMNS) for block in blocks)
    files = files.sort_values("file", ignore_index=True)
    files["camera"] = pd.array([camera_of(file, top) for file in files["file"].tolist()], "str")
    files["reused"] = files["reused"].notna()
    files["pictures"] = files["frames"].map(len, na_action="ignore").fillna(1).astype(int)
    files["last_frame"] = files["frames"].map(max, na_action="ignore").astype(float)

    # Several cameras' files may share a folder.
    device = files.groupby(["camera", "serial", "width", "height"], dropna=False).ngroup().astype(str)
    photos = files.assign(location=device, taken=files["taken"].where(files["frame_rate"].isna()))
    bursts = find_bursts(photos, GAP_S)
    files["position"] = bursts["frame"]
    files["run"] = bursts.groupby(["burst", (bursts["frame"] - 1) // LONGEST_SEQUENCE]).ngroup()
    first = files.sort_values("position").groupby("run")[["file", "taken"]].transform("first")
    files = files.assign(sequence=first["file"], start=first["taken"])
    files = files.sort_values(["camera", "start", "sequence", "position"], ignore_index=True)
    return files.drop(columns=["run", "start", "serial"])
