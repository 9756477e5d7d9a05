"""MegaDetector's results format, which Timelapse and most camera-trap tools read."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY, xywh_to_xyxy, xyxy_to_xywh
from trapline.data.labels import category
from trapline.errors import TraplineError
from trapline.files import atomic_file, read_json

FORMAT_VERSION = "1.6"
CATEGORY_IDS = {"animal": "1", "person": "2", "vehicle": "3"}
_DECIMALS = 5
_COLUMNS = {
    "file": "str",
    "box": int,
    **dict.fromkeys(XYXY, float),
    "confidence": float,
    "label": "str",
    "probability": float,
}
_BOX_FIELDS = {"frame": "frame_number", "track": "track", "mark": "mark"}
_FILE_FIELDS = {
    "width": "width",
    "height": "height",
    "sequence": "seq_id",
    "frame_rate": "frame_rate",
    "frames": "frames_processed",
}


def read_results(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Any detector's results, as the detections table and a table of `file` and `failure`.

    A box with no species is labelled with its category, such as `animal`, at probability 1.
    """
    return results_tables(read_json(path), path)


def results_tables(results: Any, path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The same, of what was read from `path`."""
    if not isinstance(results, dict) or not isinstance(results.get("images"), list):
        raise TraplineError(f"{path} has no list of 'images'. Name a results file in MegaDetector's format.")
    if not isinstance(results.get("detection_categories"), dict):
        raise TraplineError(f"{path} has no 'detection_categories'. Name a results file in MegaDetector's format.")
    rows: list[tuple[Any, ...]] = []
    failures: dict[str, str | None] = {}
    for number, image in enumerate(results["images"], 1):
        try:
            file = image["file"].replace("\\", "/").removeprefix("./")
            if file in failures:
                raise ValueError(f"{file} is listed twice")
            failure = image.get("failure") or ("no result" if image["detections"] is None else None)
            failures[file] = failure and str(failure)
            if not failure:
                rows += _rows(file, image["detections"], results)
        except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
            cause = f"{error} is missing or not a listed category" if isinstance(error, KeyError) else error
            raise TraplineError(
                f"{path}: image {number} is not in MegaDetector's format ({cause}). Mend it or export it again."
            ) from error
    detections = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    detections[XYXY] = xywh_to_xyxy(detections[XYXY].to_numpy()).clip(0, 1)
    return detections, pd.DataFrame({"file": list(failures), "failure": list(failures.values())})


def _rows(file: str, boxes: list[dict[str, Any]], results: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    # MegaDetector's own tools suppress a repeated box by negating its confidence.
    kept = [box for box in boxes if not float(box["conf"]) < 0]
    for number, box in enumerate(sorted(kept, key=lambda box: -float(box["conf"]))):
        xywh_norm = [float(value) for value in box["bbox"]]
        if len(xywh_norm) != 4 or not all(-1 <= value <= 2 for value in xywh_norm) or min(xywh_norm[2:]) < 0:
            raise ValueError(f"the box {box['bbox']} of {file} is not x, y, width and height as shares of the picture")
        species = [
            (results["classification_categories"][str(entry[0])], _chance(entry[1]))
            for entry in box.get("classifications") or []
        ] or [(results["detection_categories"][str(box["category"])], 1.0)]
        for label, probability in sorted(species, key=lambda entry: -entry[1]):
            yield file, number, *xywh_norm, _chance(box["conf"]), label, probability


def _chance(value: Any) -> float:
    if not 0 <= float(value) <= 1.001:
        raise ValueError(f"the confidence {value} is not between 0 and 1")
    return min(float(value), 1.0)


def write_results(
    path: Path, parts: Iterable[tuple[pd.DataFrame, pd.DataFrame]], classes: Sequence[str], info: Mapping[str, Any]
) -> None:
    """Write `(detections, files)` pairs as one file, a line an image, holding one pair in memory at a time."""
    class_ids = {label: str(number) for number, label in enumerate(classes)}
    head = {
        "info": {"format_version": FORMAT_VERSION, **info},
        "detection_categories": {number: name for name, number in CATEGORY_IDS.items()},
        "classification_categories": {number: label for label, number in class_ids.items()},
    }
    # ASCII with escapes, because other tools open the file in the system's own encoding.
    with atomic_file(path) as partial, partial.open("w", encoding="ascii", newline="\n") as stream:
        stream.write(json.dumps(head, indent=1).removesuffix("\n}") + ',\n "images": [')
        images = (image for detections, files in parts for image in _images(detections, files, class_ids))
        for number, image in enumerate(images):
            stream.write(f"{',' if number else ''}\n  {json.dumps(image, allow_nan=False)}")
        stream.write("\n ]\n}\n")


def _images(detections: pd.DataFrame, files: pd.DataFrame, class_ids: dict[str, str]) -> Iterator[dict[str, Any]]:
    boxes = _boxes_by_file(detections, class_ids)
    for row in files.to_dict("records"):
        image = {"file": row["file"], **_present(row, _FILE_FIELDS)}
        if pd.notna(row.get("taken")):
            image["datetime"] = row["taken"].strftime("%Y:%m:%d %H:%M:%S")
        if pd.notna(row["failure"]):
            yield image | {"failure": row["failure"], "detections": None}
        else:
            yield image | {"detections": boxes[row["file"]]}


def _boxes_by_file(detections: pd.DataFrame, class_ids: dict[str, str]) -> dict[str, list[dict[str, Any]]]:
    starts = np.flatnonzero(~detections.duplicated(["file", "box"]))
    best = detections.iloc[starts]
    probabilities = detections["probability"].round(_DECIMALS).tolist()
    species = list(zip(map(class_ids.__getitem__, detections["label"].tolist()), probabilities, strict=True))
    xywh_norm = xyxy_to_xywh(best[XYXY].to_numpy(float).round(_DECIMALS)).round(_DECIMALS).tolist()
    category_ids = {label: CATEGORY_IDS[category(label)] for label in class_ids}
    bounds = [*starts.tolist(), len(detections)]
    columns = best["label"].tolist(), best["confidence"].round(_DECIMALS).tolist(), xywh_norm, bounds, bounds[1:]
    boxes = [
        {"category": category_ids[label], "conf": confidence, "bbox": bbox, "classifications": species[start:end]}
        for label, confidence, bbox, start, end in zip(*columns, strict=False)
    ]
    for column in (column for column in _BOX_FIELDS if column in best):
        present = best[column].notna().to_numpy()
        for number, value in zip(np.flatnonzero(present).tolist(), best[column][present].tolist(), strict=True):
            boxes[number][_BOX_FIELDS[column]] = value
    by_file = defaultdict(list)
    for file, box in zip(best["file"].tolist(), boxes, strict=True):
        by_file[file].append(box)
    return by_file


def _present(row: dict[Any, Any], fields: dict[str, str]) -> dict[str, Any]:
    values = {field: row.get(column) for column, field in fields.items()}
    return {field: value for field, value in values.items() if isinstance(value, list) or pd.notna(value)}
