"""Which species each image or event holds, beside those that a model names there. It takes no true box.

An event is a sequence. A tag that was given to a whole sequence means "in at least one frame": a frame that names
its species is right, a frame that names another is wrong, and only the event can miss it. Where a label is unknown
or coarse, any further species may be right, so only the labelled ones are scored.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from trapline.data.catalog import Catalog, among
from trapline.data.detections import UNKNOWN, score
from trapline.evaluation.matching import ANYTHING, positions

By = Literal["image", "event", "label"]
"""`label` takes each as it was labelled: a sequence where the tag is the sequence's, and else an image."""


@dataclass(frozen=True)
class Sightings:
    truth: Catalog
    """Reviewed images only."""
    detections: pd.DataFrame

    def table(self, by: By, agnostic: bool = False) -> pd.DataFrame:
        """A row for each image or event and each species that it holds or that the model lists in it.

        image        the position in `truth.images` of it, or of its first frame
        label        with `agnostic`, `ANYTHING`
        true         it is labelled so
        certain      it is labelled so, and not to name it is a miss
        confidence   of the surest box whose likeliest species this is; NaN if there is none
        score        the best that any box gives this species; NaN if there is none
        """
        unit, labels, rows = units(self.truth, by), self._labels, self._rows
        if agnostic:
            labels = labels.assign(label=ANYTHING)
            rows = rows.assign(label=ANYTHING, score=rows["confidence"])
        labels = labels.assign(image=unit[labels["image"]], certain=~labels["by_sequence"] | (by != "image"))
        rows = rows[rows["label"] != UNKNOWN]
        both = pd.concat([labels.astype({"certain": float}), rows.assign(image=unit[rows["image"]])])
        table = both.groupby(["image", "label"], as_index=False)[["certain", "confidence", "score"]].max()
        table = table.assign(true=table["certain"].notna(), certain=table["certain"].eq(1))
        return table[table["true"] | ~table["image"].isin(self.open_units(by))].reset_index(drop=True)

    def open_units(self, by: By) -> np.ndarray:
        """Those that hold an animal with no name."""
        return np.unique(units(self.truth, by)[self.truth.unnamed.to_numpy(bool)])

    def verdicts(self, by: By) -> pd.DataFrame:
        """A row for each image or event whose species are all known, and what its surest box is called.

        image                 as in `table`
        label, several        the called species if it is there, else another, or missing if empty; whether it has more
        called, confidence    of the box, or missing if there is none
        frame, box            where the box is; with none, `frame` is `image`
        right
        """
        unit, labels = units(self.truth, by), self._labels
        unsure = labels.loc[labels["by_sequence"], "image"] if by == "image" else []
        known = np.setdiff1d(unit, np.union1d(self.open_units(by), unsure))
        labels = labels.assign(image=unit[labels["image"]])[["image", "label"]].drop_duplicates()
        boxes = self._rows.dropna(subset="confidence").sort_values("confidence", ascending=False, kind="stable")
        boxes = boxes.assign(frame=boxes["image"], image=unit[boxes["image"]]).drop_duplicates("image")
        rows = pd.DataFrame({"image": known}).merge(labels, "left", "image")
        rows = rows.merge(boxes.rename(columns={"label": "called"}).drop(columns="score"), "left", "image")
        rows = rows.assign(
            right=rows["label"] == rows["called"],
            several=rows.duplicated("image", keep=False),
            frame=rows["frame"].fillna(rows["image"]).astype(int),
        )
        rows = rows.sort_values(["image", "right"], ascending=[True, False], kind="stable")
        return rows.drop_duplicates("image", ignore_index=True)

    @cached_property
    def _labels(self) -> pd.DataFrame:
        labels = self.truth.labels
        image = positions(labels["file"], self.truth.images["file"])
        return labels[["label", "by_sequence"]].astype({"label": "str", "by_sequence": bool}).assign(image=image)

    @cached_property
    def _rows(self) -> pd.DataFrame:
        rows = self.detections
        image = positions(rows["file"], self.truth.images["file"])
        likeliest = ~pd.DataFrame({"image": image, "box": rows["box"].to_numpy()}).duplicated().to_numpy()
        columns = {"image": image, "confidence": rows["confidence"].where(likeliest), "score": score(rows)}
        return rows[["box", "label"]].astype({"label": "str"}).assign(**columns)[image >= 0]


def units(truth: Catalog, by: By) -> np.ndarray:
    """For each image, the position of the first of the images that are scored as one with it."""
    own = np.arange(len(truth.images))
    if by == "image":
        return own
    sequence = truth.images["sequence"]
    codes = pd.factorize(sequence.where(tagged_by_sequence(truth)) if by == "label" else sequence)[0]
    return np.where(codes < 0, own, pd.Series(own).groupby(codes).transform("min").to_numpy())


def tagged_by_sequence(truth: Catalog) -> pd.Series:
    """Marks the images whose labels are their sequence's."""
    tags = truth.tags.reindex(columns=["file", "by_sequence"])
    return among(truth.images["file"], tags.loc[tags["by_sequence"].eq(True), "file"])
