"""Which boxes can be used, and the small faults that are mended rather than set aside."""

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY, area
from trapline.data.masks import MASK, masks_of, reframed

MIN_AREA = 1e-8
MIN_INSIDE = 0.5
"""A box with less of itself in the frame was drawn on another picture, or in other units."""


def measure_boxes(boxes: pd.DataFrame) -> pd.DataFrame:
    """Adds `area`, and `inside`, the share of it in the frame. Both are missing if a corner is not a number."""
    xyxy = boxes[XYXY].to_numpy(float)
    xyxy = np.where(np.isfinite(xyxy), xyxy, np.nan)
    whole = area(xyxy)
    inside = area(np.clip(xyxy, 0, 1)) / np.where(whole >= MIN_AREA, whole, np.nan)
    return boxes.assign(area=whole, inside=inside)


def unsound(measured: pd.DataFrame) -> pd.Series:
    return measured["label"].isna() | ~(measured["inside"] >= MIN_INSIDE)


def mend_boxes(boxes: pd.DataFrame) -> pd.DataFrame:
    """Clipped to the frame, and each given once."""
    clipped = boxes[["file", "label"]].join(boxes[XYXY].clip(0, 1))
    if MASK in boxes:
        rows = zip(masks_of(boxes), boxes[XYXY].to_numpy(float), clipped[XYXY].to_numpy(float), strict=True)
        masks = [reframed(mask, whole, cut) if mask and (whole != cut).any() else mask for mask, whole, cut in rows]
        clipped[MASK] = pd.array(masks, dtype="str")
    return clipped.drop_duplicates(["file", "label", *XYXY], ignore_index=True)
