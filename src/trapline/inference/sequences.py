"""Letting the frames of a burst vote on the species."""

import pandas as pd

from trapline.data.detections import score
from trapline.models.manifest import Manifest

_FLOOR = 0.02
"""Added to every species' vote, so that a box that is sure of another species keeps it."""


def pool_over_sequences(detections: pd.DataFrame, sequence_of_file: pd.Series, manifest: Manifest) -> pd.DataFrame:
    """Weigh each box's species by what the other frames of its sequence show. A lone image stays as it is."""
    weight = manifest.inputs.sequence_weight
    if not weight or detections.empty:
        return detections
    rows = detections.assign(sequence=detections["file"].map(sequence_of_file), vote=score(detections))
    rows["vote"] *= rows["confidence"] >= manifest.threshold

    def from_other_frames(*keys: str) -> pd.Series:
        whole, own = (rows.groupby([by, *keys])["vote"].transform("sum") for by in ("sequence", "file"))
        return (whole - own).clip(lower=0)

    # One imagined frame that favours no species keeps a single weak neighbour from deciding.
    support = (from_other_frames("label") + 1 / len(manifest.classes)) / (from_other_frames() + 1)
    weighed = rows["probability"] * (support + _FLOOR) ** weight
    box = [rows["file"], rows["box"]]
    total = rows["probability"].groupby(box).transform("sum") / weighed.groupby(box).transform("sum")
    pooled = detections.assign(probability=weighed * total, order=rows.groupby(box, sort=False).ngroup())
    pooled = pooled.sort_values(["order", "probability"], ascending=[True, False], kind="stable")
    return pooled.drop(columns="order").reset_index(drop=True)
