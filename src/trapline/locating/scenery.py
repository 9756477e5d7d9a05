"""Dropping the rock that a finder boxes in frame after frame, before a tag names it a fox."""

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY
from trapline.data.pictures import Pictures
from trapline.prediction.repeats import MIN_SEQUENCES, look, repeated
from trapline.progress import progress

_SIDE = 320


def without_scenery(found: pd.DataFrame, images: pd.DataFrame, pictures: Pictures) -> pd.DataFrame:
    """`found` has a row for each box, with its file, corners and confidence."""
    rows = found.join(images.set_index("file")[["location", "sequence", "taken"]], on="file")
    scenery: list[int] = []
    for _, boxes in progress(rows.groupby("location"), "Looking for scenery", unit="camera"):
        if boxes["sequence"].nunique() < MIN_SEQUENCES:
            continue
        xyxy_norm = boxes[XYXY].to_numpy(float)
        looks: dict[int, np.ndarray] = {}
        for file, numbers in boxes.groupby("file").indices.items():
            picture = pictures.read(str(file), _SIDE)
            looks |= {number: look(picture, xyxy_norm[number]) for number in numbers}
        marks = repeated(
            xyxy_norm,
            boxes["confidence"].to_numpy(),
            np.stack([looks[number] for number in range(len(boxes))]),
            boxes["sequence"].factorize()[0],
            boxes["taken"].to_numpy(),
        )
        scenery.extend(boxes.index[marks])
    return found.drop(index=scenery)
