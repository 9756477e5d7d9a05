"""Choosing images from the labels and the seed alone, so that every arm is tried on the same ones."""

import pandas as pd

from trapline.files import digest


def shuffled(images: pd.DataFrame, *seed: object) -> pd.DataFrame:
    """In an order that more images leave as it is."""
    return images.sort_values("hash", key=lambda hashes: hashes.map(lambda each: digest(each, *seed)), kind="stable")


def spread(images: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Ordered so that the first rows take turns among cameras, and repeat a sequence only when they must."""
    rows = shuffled(images, seed)
    rows = rows.assign(repeat=rows.groupby("sequence").cumcount())
    rows = rows.assign(turn=rows.groupby(["repeat", "location"], dropna=False).cumcount())
    return rows.sort_values(["repeat", "turn"], kind="stable").drop(columns=["repeat", "turn"])
