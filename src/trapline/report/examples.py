"""The pictures that a report shows. None is of an image that is labelled or detected as a person."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY
from trapline.data.catalog import Catalog
from trapline.data.decoding import encode_jpeg
from trapline.data.pictures import Pictures
from trapline.evaluation.operating import shown_boxes
from trapline.evaluation.sightings import Sightings
from trapline.report.page import jpeg_uri

IN_A_GROUP = 6
SIDE = 560
MOST_HEAT, MOST_SUSPECTS = 9, 12
Shot = dict[str, Any]


@dataclass(frozen=True)
class Examples:
    pictures: Pictures
    hidden: set[str]

    def outcomes(self, truth: Catalog, detections: pd.DataFrame, threshold: float) -> dict[str, list[Shot]]:
        """The surest hits and mistakes, and the largest missed animals, spread over species and sequences."""
        shown = shown_boxes(truth, detections, threshold)
        surest = shown.sort_values("confidence", ascending=False, kind="stable")
        on_animal, right = surest["found"] >= 0, surest["label"] == surest["truth"]
        missed = truth.boxes[~np.isin(np.arange(len(truth.boxes)), shown["found"])]
        largest = missed.iloc[np.argsort(((missed["x1"] - missed["x2"]) * (missed["y2"] - missed["y1"])).to_numpy())]
        groups = {
            "Found and named": surest[on_animal & right],
            "Missed, or boxed too loosely to count": largest,
            "Given the wrong species": surest[on_animal & ~right],
            "False alarms": surest[~on_animal],
        }
        return self._shots(groups, truth, shown)

    def tag_outcomes(self, truth: Catalog, detections: pd.DataFrame, threshold: float) -> dict[str, list[Shot]]:
        """The same by each image's surest box. A sequence that was tagged as one is shown by its surest frame."""
        rows = Sightings(truth, detections).verdicts("label").sort_values("confidence", ascending=False, kind="stable")
        rows = rows.assign(file=truth.images["file"].to_numpy()[rows["frame"]])
        found, tagged = rows["confidence"] >= threshold, rows["label"].notna()
        groups = {
            "Found and named": rows[found & rows["right"]],
            "Missed": rows[tagged & ~found],
            "Given the wrong species": rows[tagged & found & ~rows["right"]],
            "False alarms": rows[~tagged & found].assign(label=lambda rows: rows["called"]),
        }
        return self._shots(groups, truth, shown_boxes(truth, detections, threshold))

    def _shots(self, groups: dict[str, pd.DataFrame], truth: Catalog, shown: pd.DataFrame) -> dict[str, list[Shot]]:
        images = truth.images.set_index("file")
        return {
            title: [self._shot(file, images.at[file, "location"], truth, shown) for file in self._varied(rows, images)]
            for title, rows in groups.items()
        }

    def from_audit(self, folder: Path, entries: list[Shot], most: int) -> list[Shot]:
        allowed = [entry for entry in entries if not {entry["file"], entry.get("host")} & self.hidden]
        return [entry | {"uri": jpeg_uri((folder / entry["path"]).read_bytes())} for entry in allowed[:most]]

    def heat_side_by_side(self, audits: dict[str, tuple[Path, dict[str, Any]]]) -> list[dict[str, Shot | None]]:
        """A row for each image, with each arm's picture of it; new cameras, then a few known ones."""
        entries = [entry for _, audit in audits.values() for entry in audit["pictures"]]
        is_new = {e["file"]: e["split"].startswith("trans") for e in entries if e["file"] not in self.hidden}
        new, known = ([file for file in is_new if is_new[file] == side] for side in (True, False))
        files = new[: MOST_HEAT - min(len(known), MOST_HEAT // 3)] + known
        return [
            {
                arm: next(iter(self.from_audit(folder, [e for e in audit["pictures"] if e["file"] == file], 1)), None)
                for arm, (folder, audit) in audits.items()
            }
            for file in files[:MOST_HEAT]
        ]

    def _varied(self, rows: pd.DataFrame, images: pd.DataFrame) -> list[str]:
        rows = rows[~rows["file"].isin(self.hidden)]
        rows = rows[~rows["file"].map(images["sequence"]).duplicated()]
        return (
            rows["file"]
            .iloc[np.argsort(rows.groupby("label").cumcount().to_numpy(), kind="stable")][:IN_A_GROUP]
            .tolist()
        )

    def _shot(self, file: str, camera: str, truth: Catalog, shown: pd.DataFrame) -> Shot:
        true, found = truth.boxes[truth.boxes["file"] == file], shown[shown["file"] == file]
        tags = truth.tags[truth.tags["file"] == file]
        labelled = ", ".join(dict.fromkeys([*true["label"], *tags["label"]])) or "empty"
        labelled += " (its sequence)" if "by_sequence" in tags and tags["by_sequence"].any() else ""
        named = ", ".join(f"{row.label} {row.confidence:.2f}" for row in found.head(3).itertuples()) or "nothing"
        return {
            "uri": jpeg_uri(encode_jpeg(self.pictures.read(file, SIDE), 78)),
            "file": file,
            "caption": f"Labelled {labelled}; found {named}. Camera {camera}.",
            "true": true[XYXY].to_numpy().tolist(),
            "found": found[XYXY].to_numpy().tolist(),
        }
