"""Figures with counts and intervals, by split, side, camera and class."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from trapline.data.catalog import SPLITS, TRANS_SPLITS
from trapline.evaluation.resampling import MIN_GROUPS, Resampling, divide

_SIDES = {"cis": ("cis_val", "cis_test"), "trans": TRANS_SPLITS}
_SHARES = ("pointing", "survives_covering", "banner_flagged")


@dataclass(frozen=True)
class Observations:
    images: pd.DataFrame
    """The audited rows of `Catalog.images`."""
    boxes: pd.DataFrame
    detections: pd.DataFrame
    """From `measure_heat`."""
    moved: pd.DataFrame
    """From `move_animals`."""
    seed: int

    def in_splits(self, *splits: str) -> dict[str, Any]:
        return self._figures(self.images["split"].isin(splits))

    def breakdown(self) -> dict[str, Any]:
        images = self.images
        present = set(images["split"])
        trans_cameras = set(images.loc[images["split"].isin(TRANS_SPLITS), "location"])
        boxes = self.boxes[self.boxes["file"].isin(images["file"])]
        return {
            "splits": {split: self.in_splits(split) for split in SPLITS if split in present},
            "sides": {side: self.in_splits(*splits) for side, splits in _SIDES.items() if present & set(splits)},
            "cameras": {
                str(camera): {"side": "trans" if camera in trans_cameras else "cis"}
                | self._figures(images["location"] == camera)
                for camera in sorted(images["location"].dropna().unique())
            },
            "classes": {
                str(label): self._figures(images["file"].isin(rows["file"]), str(label))
                for label, rows in boxes.groupby("label")
            },
        }

    def _figures(self, keep: pd.Series, label: str | None = None) -> dict[str, Any]:
        images = self.images.loc[keep, ["file", "location", "sequence"]]
        detections, moved = (
            (table if label is None else table[table["label"] == label]).merge(images, on="file")
            for table in (self.detections, self.moved)
        )
        return {
            "images": len(images),
            "detections": len(detections),
            "heat_in_box": self._estimate(detections, "heat_in_box"),
            "chance": self._estimate(detections, "chance"),
            "heat_over_chance": self._estimate(detections, "heat_in_box", per="chance"),
            **{name: self._estimate(detections, name, yes_or_no=True) for name in _SHARES},
            "follows_surroundings": self._estimate(moved, "follows_surroundings", yes_or_no=True),
        }

    def _estimate(
        self, table: pd.DataFrame, column: str, per: str | None = None, yes_or_no: bool = False
    ) -> dict[str, Any] | None:
        """The column's mean, or its sum over that of `per`. Too few sequences give no interval."""
        rows = table.dropna(subset=column)
        if rows.empty:
            return None
        resampling, each, values = Resampling.of(rows, self.seed), np.arange(len(rows)), rows[column].to_numpy()
        if yes_or_no:
            estimate = resampling.share(each, values)
        else:
            amounts = values, rows[per].to_numpy() if per else None
            top, bottom = (resampling.totals(each, np.zeros_like(each), 1, amount)[0] for amount in amounts)
            estimate = resampling.estimate(divide(top, bottom), len(rows), (0, np.inf))
        return asdict(estimate) | ({"low": None, "high": None} if len(resampling.weights) < MIN_GROUPS else {})
