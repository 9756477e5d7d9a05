"""Ranking labels by how strongly the model disagrees with them."""

from pathlib import Path

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY, area, iou
from trapline.data.catalog import Catalog, among
from trapline.data.detections import UNKNOWN, best_species
from trapline.data.tables import as_text
from trapline.evaluation.sightings import Sightings, units

COLUMNS = [
    "rank",
    "suspicion",
    "problem",
    "file",
    "split",
    "location",
    "given_label",
    "likely_label",
    *XYXY,
    "evidence",
]
LIKELY = 0.5
"""Above this suspicion, the model would bet against the label."""

_SAME_BOX = 0.5
_TOUCHING = 0.25
_FLOOR = 1e-6


def rank_labels(
    truth: Catalog, detections: pd.DataFrame, held_out: pd.DataFrame | None, threshold: float
) -> pd.DataFrame:
    """Every label that the model has a view on, and every detection with no box, the likeliest mistake first.

    `held_out` has each training box's class probabilities from classifiers that never saw its image. It takes the
    place of detections on train, where a model tends to repeat the labels that it was taught.
    """
    detections = detections[detections["file"].isin(truth.images["file"])]
    boxes, wrong = truth.boxes, []
    if held_out is not None:
        held_out = held_out[held_out["file"].isin(truth.images["file"])]
        boxes = boxes[~boxes["file"].isin(held_out["file"])]
        wrong.append(_disagreement(held_out.assign(confidence=1.0)).assign(evidence="held-out classifiers"))
    if len(truth.tags) and len(detections):
        boxes = pd.concat([boxes, _tags_as_boxes(truth, detections, held_out)])
    wrong.append(_disagreement(_as_detected(boxes, detections)).assign(evidence="detection"))
    missing = _unboxed(truth.fully_labelled(), detections[detections["confidence"] >= threshold])
    rows = pd.concat(wrong)
    rows["problem"] = np.where(among(rows["file"], truth.boxes["file"]), "wrong label", "wrong tag")
    rows = pd.concat([rows, missing.assign(problem="missing box")])
    rows = rows.merge(truth.images[["file", "split", "location"]], on="file")
    rows = rows.sort_values(["suspicion", "file", *XYXY], ascending=[False] + [True] * 5, ignore_index=True)
    return rows.assign(rank=rows.index + 1)[COLUMNS]


def write_labels(ranked: pd.DataFrame, path: Path) -> None:
    text = {
        name: ranked[name].map(as_text, na_action="ignore")
        for name in ("file", "location", "given_label", "likely_label")
    }
    ranked.assign(**text).to_csv(path, index=False, float_format="%.4f", encoding="utf-8-sig", lineterminator="\r\n")


def _tags_as_boxes(truth: Catalog, detections: pd.DataFrame, held_out: pd.DataFrame | None) -> pd.DataFrame:
    """The surest box of each image or sequence that has a single tag and no box, labelled with that tag."""
    files = truth.images["file"]
    boxed = among(files, pd.concat([truth.boxes, held_out])["file"]).to_numpy()
    rows = Sightings(truth, detections).verdicts("label").dropna(subset=["label", "box"])
    rows = rows[~rows["several"] & ~rows["image"].isin(units(truth, "label")[boxed])]
    rows = rows.assign(file=files.to_numpy()[rows["frame"]], box=rows["box"].astype(int)).astype({"file": "str"})
    return rows[["file", "box", "label"]].merge(best_species(detections)[["file", "box", *XYXY]]).drop(columns="box")


def _disagreement(opinions: pd.DataFrame) -> pd.DataFrame:
    """From a row for each box and class: the chance of the best other class, if it is that or the given one.

    The ratio, unlike the given class's own probability, leaves a box that is merely hard to name low on the list.
    """
    keys = ["file", *XYXY, "given_label"]
    is_given = opinions["label"] == opinions["given_label"]
    others = opinions[~is_given & (opinions["label"] != UNKNOWN)]
    others = others.sort_values("probability", ascending=False, kind="stable").drop_duplicates(keys)
    given = opinions.loc[is_given, [*keys, "probability"]].drop_duplicates(keys)
    least = opinions.groupby(keys, as_index=False).agg(least=("probability", "min"))
    rows = others.merge(given, on=keys, how="left", suffixes=("", "_given")).merge(least, on=keys)
    # Detections list the likeliest species only, and one that is left out is no likelier than the last.
    of_given = rows["probability_given"].fillna(rows["least"]) + _FLOOR
    suspicion = rows["confidence"] * rows["probability"] / (rows["probability"] + of_given)
    return rows[keys].assign(likely_label=rows["label"], suspicion=suspicion)


def _as_detected(boxes: pd.DataFrame, detections: pd.DataFrame) -> pd.DataFrame:
    """Each true box, with the species rows of the most confident detection on it."""
    pairs = _pairs(boxes.rename(columns={"label": "given_label"}), best_species(detections)[["file", "box", *XYXY]])
    pairs = pairs[iou(*_corners(pairs)) >= _SAME_BOX].sort_values("box", kind="stable").drop_duplicates(["file", *XYXY])
    species = detections[["file", "box", "confidence", "label", "probability"]]
    return pairs[["file", "box", *XYXY, "given_label"]].merge(species, on=["file", "box"])


def _unboxed(truth: Catalog, detections: pd.DataFrame) -> pd.DataFrame:
    """Detections that no true box explains, even as a part of an animal or a loose box around it."""
    found = best_species(detections[detections["file"].isin(truth.images["file"])]).reset_index(drop=True)
    pairs = _pairs(found.reset_index(), truth.boxes[["file", *XYXY]])
    a, b = _corners(pairs)
    shared = area(np.concatenate([np.maximum(a[:, :2], b[:, :2]), np.minimum(a[:, 2:], b[:, 2:])], axis=1))
    found = found.drop(index=pairs.loc[shared >= _TOUCHING * np.minimum(area(a), area(b)), "index"])
    return found[["file", *XYXY]].assign(
        likely_label=found["label"], suspicion=found["confidence"], evidence="detection"
    )


def _pairs(boxes: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    return boxes.merge(others, on="file", suffixes=("", "_other"))


def _corners(pairs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return pairs[XYXY].to_numpy(float), pairs[[f"{name}_other" for name in XYXY]].to_numpy(float)
