"""Which images a tag can label, and which of a finder's boxes it labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY, area, nesting
from trapline.data.catalog import Catalog, among
from trapline.data.labels import category

UNNAMED, SEVERAL = "an unknown or coarse label", "several species"
NOT_SEARCHED, NOTHING, DOUBT = "not searched", "nothing found", "maybe an unboxed second animal"
OTHER = "a box of another category"
_SAME_THING = 0.7
"""Two boxes show one thing if this much of the smaller lies in the larger: a head and its body, say."""


@dataclass(frozen=True)
class Bars:
    """Confidences, on one finder's scale."""

    sure: float
    """Any box that reaches this is labelled."""
    best: float
    """A tag says that something is there, so the best box of its image or sequence need only reach this."""
    doubt: float
    """An image with an unlabelled box that reaches this is left out, lest an animal be taught as background."""


def categories(labels: pd.Series) -> pd.Series:
    return labels.map({label: category(label) for label in labels.unique()})


def open_tags(train: Catalog) -> tuple[pd.DataFrame, pd.Series]:
    """The images whose tag names all that is in them, and why each of the other tagged files can't be given boxes.

    The table has file, label, category, and `scope`: the tag promises one animal in all the images of a scope.
    """
    tagged = train.images["status"].eq("tagged")
    labels = train.labels
    several = among(train.images["file"], labels.loc[labels["file"].duplicated(), "file"])
    reasons = pd.Series(np.select([train.unnamed, several], [UNNAMED, SEVERAL], ""), train.images["file"])
    tags = train.images.loc[tagged & reasons.eq("").to_numpy(), ["file", "sequence"]].merge(labels, on="file")
    scope = ("sequence " + tags["sequence"]).where(tags["by_sequence"], "file " + tags["file"])
    # Whoever boxed part of a burst and left a frame without a box most likely saw nothing in that frame.
    kept = among(tags["sequence"], train.images.loc[train.images["status"].eq("boxed"), "sequence"])
    tags = tags[["file", "label"]].assign(category=categories(tags["label"]), scope=scope.mask(kept))
    return tags, reasons[tagged.to_numpy() & reasons.ne("")]


def candidates(detections: pd.DataFrame, tags: pd.DataFrame) -> pd.DataFrame:
    """One row a box, with its image's tag and `fit`: the confidence that it holds the tag's category."""
    rows = detections.merge(tags.rename(columns={"label": "tag"}), on="file")
    seen = categories(rows["label"])
    rows["agreeing"] = rows["probability"].where(seen.astype("str").eq(rows["category"].astype("str")), 0)
    sums = rows.groupby(["file", "box"])[["agreeing", "probability"]].transform("sum")
    rows["fit"] = rows["confidence"] * sums["agreeing"] / sums["probability"].clip(lower=1e-12)
    rows = rows[area(rows[XYXY].to_numpy(float)) > 0].drop_duplicates(["file", "box"])
    return rows[["file", "tag", "scope", *XYXY, "confidence", "fit"]].reset_index(drop=True)


def choose(found: pd.DataFrame, bars: Bars) -> tuple[pd.DataFrame, list[str]]:
    """The boxes to train on, from `candidates`, and the files that are left out for a doubtful one."""
    found = found.sort_values("fit", ascending=False, kind="stable", ignore_index=True)
    promised = found["scope"].notna() & ~found["scope"].duplicated()
    wanted = (found["fit"] >= np.where(promised, min(bars.best, bars.sure), bars.sure)).to_numpy()
    doubtful, xyxy_norm = (found["confidence"] >= bars.doubt).to_numpy(), found[XYXY].to_numpy(float)
    chosen, left_out = [], []
    for file, rows in found.groupby("file").indices.items():
        kept: list[int] = []
        for row in rows[wanted[rows] | doubtful[rows]]:
            if kept and nesting(xyxy_norm[row], xyxy_norm[kept]).max() >= _SAME_THING:
                continue
            if not wanted[row]:
                left_out += [str(file)] if kept else []
                break
            kept.append(row)
        else:
            chosen += kept
    boxes = found.iloc[chosen]
    return boxes[["file", *XYXY]].assign(label=boxes["tag"], machine=True, confidence=boxes["fit"]), left_out
