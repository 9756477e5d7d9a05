"""One page to look through a prediction: species by camera, activity by hour, and pictures with their boxes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trapline.data.catalog import Catalog
from trapline.data.decoding import UnreadableImageError, decode, encode_jpeg
from trapline.data.detections import score
from trapline.data.privacy import files_with_people
from trapline.prediction.events import events
from trapline.prediction.model import knows_people
from trapline.prediction.results import Part, Results
from trapline.prediction.sources import Source, read_image
from trapline.prediction.video import is_video, open_video
from trapline.progress import progress
from trapline.report.page import jpeg_uri, render

IN_A_ROW = 4
SIDE = 480
MOST_FAILURES = 200
_DOUBTFUL = {
    "under": "Just under the threshold",
    "repeated": "Marked as repeated scenery",
    "fleeting": "Marked as seen in one frame only",
}


def write_preview(path: Path, results: Results) -> None:
    tables, shown = [], pd.DataFrame()
    for part in results.parts():
        tables.append(events(part)[["camera", "start", "species", "category"]])
        shown = _extremes(pd.concat([shown, _candidates(part)], ignore_index=True))
    seen = pd.concat(tables, ignore_index=True)
    order = seen["species"].value_counts().index.tolist()
    by_camera = pd.crosstab(seen["camera"], seen["species"].fillna("")).reindex(columns=order, fill_value=0)
    by_camera = by_camera.reindex(sorted(set(seen["camera"])), fill_value=0)
    empty = seen[seen["category"] == "empty"]["camera"].value_counts()
    pictures: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for row in progress(shown.to_dict("records"), "Drawing the preview"):
        if picture := _picture(results.source, row):
            pictures.setdefault((row["kind"], row["group"]), []).append(picture)
    timed = seen.dropna(subset=["start", "species"])
    hours = {name: np.bincount(rows["start"].dt.hour, minlength=24).tolist() for name, rows in timed.groupby("species")}
    failures = results.files.dropna(subset="failure")
    page = render(
        "preview.html",
        package="trapline.prediction",
        results=results,
        knows_people=knows_people(results.manifest),
        sequences=results.files["sequence"].nunique(),
        empty=empty.to_dict(),
        species=order,
        cameras={camera: counts.tolist() for camera, counts in by_camera.iterrows()},
        hours=hours,
        untimed=int(seen["species"].notna().sum()) - len(timed),
        pictures=pictures,
        doubtful=_DOUBTFUL,
        failed=len(failures),
        failures=failures[["file", "failure"]].head(MOST_FAILURES).to_numpy().tolist(),
    )
    path.write_bytes(page.encode())


def _candidates(part: Part) -> pd.DataFrame:
    """Each sequence's best box of each kind, with the other boxes of its picture. No sequence with a person."""
    unlabelled = part.detections[:0]
    hidden = files_with_people(Catalog(part.files, unlabelled, unlabelled), part.detections)
    boxes = part.boxes().assign(score=score)
    boxes = boxes[~boxes["file"].isin(hidden)].fillna({"frame": 0})
    missed = ~boxes.groupby("sequence")["counted"].transform("any").astype(bool)
    boxes["kind"] = np.where(boxes["counted"], "species", boxes["mark"].fillna("under"))
    boxes["group"] = boxes["label"].where(boxes["counted"], "")
    boxes = boxes[(boxes["kind"] != "under") | missed]
    best = _extremes(
        boxes.sort_values("score", ascending=False, kind="stable").drop_duplicates(["kind", "group", "sequence"])
    )
    return best.assign(boxes=pd.Series(list(_companions(best, boxes)), best.index, object))


def _companions(best: pd.DataFrame, boxes: pd.DataFrame) -> Iterator[list[dict[Any, Any]]]:
    for file, frame, box in zip(best["file"], best["frame"], best["box"], strict=True):
        beside = boxes[(boxes["file"] == file) & (boxes["frame"] == frame)]
        yield beside[beside["counted"] | (beside["box"] == box)].to_dict("records")


def _extremes(candidates: pd.DataFrame) -> pd.DataFrame:
    """The surest of each group, and of a species also the least sure, where the mistakes are."""
    ranked = candidates.sort_values("score", ascending=False, kind="stable")
    groups = ranked.groupby(["kind", "group"])
    least_sure = (groups.cumcount(ascending=False) < IN_A_ROW) & (ranked["kind"] == "species")
    return ranked[(groups.cumcount() < IN_A_ROW) | least_sure]


def _picture(source: Source, row: dict[Any, Any]) -> dict[str, Any] | None:
    try:
        if is_video(row["file"]):
            with source.local(row["file"]) as path, open_video(path) as video:
                frames = video.pictures(max(row["frame"], 1), SIDE)
                pixels = next(picture for number, picture in frames if number == row["frame"])
        else:
            pixels = decode(read_image(source, row["file"]), SIDE)
    except (OSError, UnreadableImageError, StopIteration):  # It has changed or gone since the model saw it.
        return None
    return row | {"video": is_video(row["file"]), "uri": jpeg_uri(encode_jpeg(pixels, 75))}
