"""`held_out.parquet`: what classifiers that never saw a training box make of it. The audit ranks labels by it."""

from pathlib import Path

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY
from trapline.data.catalog import Catalog

HELD_OUT = "held_out.parquet"


def save_held_out(species: dict[str, np.ndarray], train: Catalog, classes: list[str], folder: Path) -> None:
    if not species:
        return
    rows_of = train.boxes.groupby("file").indices
    boxes = train.boxes.iloc[np.concatenate([rows_of[file] for file in species])]
    table = boxes[["file", *XYXY]].assign(given_label=boxes["label"]).merge(pd.DataFrame({"label": classes}), "cross")
    table.assign(probability=np.concatenate(list(species.values())).ravel()).to_parquet(folder / HELD_OUT, index=False)
