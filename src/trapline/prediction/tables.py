"""The results as single files: MegaDetector's JSON, and CSV with a row for each box or each event."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from pandas.api.types import infer_dtype

from trapline import __version__
from trapline.data.boxes import XYXY, xyxy_to_xywh
from trapline.data.detections import best_species
from trapline.data.labels import category
from trapline.data.megadetector import write_results
from trapline.data.tables import as_text
from trapline.prediction.events import events
from trapline.prediction.model import knows_people
from trapline.prediction.results import Part, Results
from trapline.prediction.video import is_video

XYWH = ["x", "y", "w", "h"]
_BOX_COLUMNS = [
    *("file", "camera", "sequence", "taken", "frame", "category", "confidence", "species", "probability"),
    *(*XYWH, "track", "mark", "counted", "failure"),
]
_EVENT_COLUMNS = [
    *("sequence", "camera", "start", "end", "category", "species", "count", "score"),
    *("first_file", "files", "failed", "marked"),
]


def write_megadetector(path: Path, results: Results) -> None:
    manifest = results.manifest
    info = {
        "detector": f"trapline: {results.model_name}",
        "detector_metadata": {
            "typical_detection_threshold": results.threshold,
            "trapline_version": __version__,
            "weights_hash": manifest.weights_hash,
            "precision": manifest.precision,
            "knows_people": knows_people(manifest),
        },
    }
    write_results(path, map(_with_video_fields, results.parts()), manifest.labels, info)


def _with_video_fields(part: Part) -> Part:
    """The format wants a rate and a list of frames even of a video that failed; its rate is then -1."""
    failed = part.files["failure"].notna() & part.files["file"].map(is_video)
    frames: list[list[int]] = [
        [] if lost else numbers for lost, numbers in zip(failed, part.files["frames"], strict=True)
    ]
    return part._replace(files=part.files.assign(frame_rate=part.files["frame_rate"].mask(failed, -1), frames=frames))


def write_boxes(path: Path, results: Results) -> None:
    """A file with no box has one row, so that every file appears."""
    write_csv(path, (_boxes(part).assign(model=results.model_name) for part in results.parts()))


def write_events(path: Path, results: Results) -> None:
    parts = results.parts(with_weak=False)
    write_csv(path, (events(part)[_EVENT_COLUMNS].assign(model=results.model_name) for part in parts))


def _boxes(part: Part) -> pd.DataFrame:
    boxes = best_species(part.detections).rename(columns={"label": "species"})
    boxes[XYWH] = xyxy_to_xywh(boxes[XYXY].to_numpy())
    boxes["category"] = boxes["species"].map(category)
    return part.files.merge(boxes, on="file", how="left")[_BOX_COLUMNS]


def write_csv(path: Path, tables: Iterable[pd.DataFrame], encoding: str = "utf-8-sig") -> None:
    """Tables with the same columns, as one. Without the byte-order mark, Excel misreads accents."""
    with path.open("w", encoding=encoding, newline="") as stream:
        for number, table in enumerate(tables):
            words = [name for name in table if infer_dtype(table[name]) == "string"]
            table.assign(**{name: table[name].map(as_text, na_action="ignore") for name in words}).to_csv(
                stream, header=not number, index=False, float_format="%.5f", date_format="%Y-%m-%d %H:%M:%S"
            )
