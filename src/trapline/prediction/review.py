"""The photos most worth labelling next, as a YOLO folder that starts from the model's own boxes."""

from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY, iou, xyxy_to_cxcywh
from trapline.data.detections import UNKNOWN
from trapline.prediction.results import Part, Results
from trapline.prediction.sorting import copy_file, folder_names
from trapline.prediction.tables import write_csv

_SAME_SCENE = 0.05
"""What is left of a photo's worth once another of its sequence, or with the same box, is chosen."""


def write_review(folder: Path, results: Results, count: int) -> None:
    candidates = pd.concat(map(_candidates, results.parts()), ignore_index=True).drop_duplicates("fingerprint")
    chosen = candidates.iloc[choose(candidates, count)]
    names = {
        file: f"{rank:04d}_{folder_names([PurePosixPath(file).stem])[0]}{PurePosixPath(file).suffix.lower()}"
        for rank, file in enumerate(chosen["file"], 1)
    }
    classes, lines = results.manifest.labels, dict.fromkeys(names, "")
    for part in results.parts():
        boxes = part.boxes()
        boxes = boxes[boxes["counted"] & boxes["file"].isin(names)]
        for file, label, box in zip(boxes["file"], boxes["label"], xyxy_to_cxcywh(boxes[XYXY].to_numpy()), strict=True):
            lines[file] += f"{classes.index(label)} {' '.join(f'{value:.5f}' for value in box)}\n"
    for file, name in names.items():
        copy_file(results.source, file, folder / name)
        (folder / name).with_suffix(".txt").write_text(lines[file])
    (folder / "classes.txt").write_text("".join(f"{label}\n" for label in classes), encoding="utf-8")
    table = chosen.assign(original=chosen["file"], file=list(names.values())).rename(columns={"camera": "location"})
    write_csv(folder / "metadata.csv", [table[["file", "location", "sequence", "original", "doubt"]]])


def choose(candidates: pd.DataFrame, count: int) -> list[int]:
    """Rows, the most doubtful first, each choice lowering the worth of its camera, species, sequence and place."""
    camera, species, sequence = (pd.factorize(candidates[name])[0] for name in ("camera", "label", "sequence"))
    xyxy_norm, worth = candidates[XYXY].fillna(0).to_numpy(float), candidates["doubt"].to_numpy(float) + 0.01
    of_camera, of_species = np.ones(len(worth)), np.ones(len(worth))
    chosen = []
    for _ in range(min(count, len(worth))):
        best = int(np.argmax(worth / np.sqrt(of_camera * of_species)))
        chosen.append(best)
        of_camera += camera == camera[best]
        of_species += species == species[best]
        same_place = (camera == camera[best]) & (iou(xyxy_norm[best], xyxy_norm) >= 0.8)
        worth[same_place | (sequence == sequence[best])] *= _SAME_SCENE
        worth[best] = -np.inf
    return chosen


def with_doubt(photos: pd.DataFrame, boxes: pd.DataFrame) -> pd.DataFrame:
    """Each photo with its most doubtful box. Doubt is the chance that the likeliest answer for that box is wrong."""
    named = boxes["confidence"] * boxes["probability"] * boxes["label"].ne(UNKNOWN)
    worst = boxes.assign(doubt=1 - np.maximum(1 - boxes["confidence"], named))
    worst = worst.sort_values("doubt", ascending=False, kind="stable").drop_duplicates("file")
    return photos.merge(worst[["file", "label", *XYXY, "doubt"]], on="file", how="left").fillna({"doubt": 0.0})


def _candidates(part: Part) -> pd.DataFrame:
    photos = part.files[part.files["failure"].isna() & part.files["frame_rate"].isna()]
    return with_doubt(photos[["file", "fingerprint", "camera", "sequence"]], part.boxes())
