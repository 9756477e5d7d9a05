"""Choosing the pictures that an export carries, so that a device can check it."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from trapline.data.catalog import VAL_SPLITS, Catalog
from trapline.data.decoding import encode_jpeg
from trapline.data.detections import best_species
from trapline.data.labels import category
from trapline.data.privacy import files_with_people, with_people
from trapline.evaluation.sampling import spread
from trapline.export.verification import Reference
from trapline.inference.agreement import agreement, tolerance_of
from trapline.inference.detector import Detector
from trapline.inference.references import detect_each, write_references
from trapline.models.manifest import Manifest
from trapline.progress import say

MOST_BYTES = 110_000
"""Of the pictures. Their detections take a quarter of that at most."""
_SIDE, _QUALITY = 384, 60
_BANNER = 1 / 8
"""Of the height, cut from the top and the bottom: a banner may print the camera's name or its coordinates."""
_PICTURES = {"fp32": 6, "fp16": 6, "int8": 10}
_CANDIDATES = 24
"""For a lower precision, which keeps those where rounding changes least."""


def store_references(
    exports: Mapping[str, Path], reference: Reference, catalog: Catalog, people: Collection[str]
) -> dict[str, int]:
    """Give each export, by precision, its `references/`, and say how many pictures each got."""
    catalog = with_people(catalog, people)
    showable = _showable(catalog, reference.detections)
    files = _surest(reference, showable)
    wanted = _CANDIDATES if len(exports) > 1 else _PICTURES["fp32"]
    if len(files) < _PICTURES["fp32"]:  # Most of val is empty, or has people.
        rest = showable.where(~showable.images["file"].isin(reference.truth.images["file"]))
        rest = rest.where(rest.images["file"].isin(spread(rest.images, seed=0)["file"][: wanted - len(files)]))
        more = Reference.of(Detector.load(exports["fp32"]), rest, reference.pictures)
        showable = _showable(showable, more.detections)
        files = _surest(reference, showable) + _surest(more, showable)
    files = files[:wanted]
    jpegs = {file: encode_jpeg(_without_banners(reference.pictures.read(file, _SIDE)), _QUALITY) for file in files}
    found = {precision: detect_each(Detector.load(folder), jpegs) for precision, folder in exports.items()}
    hidden = set().union(*(files_with_people(catalog, each) for each in found.values()))
    counts = {}
    for precision, folder in exports.items():
        steadiness = {
            file: agreement(_of(found["fp32"], file), _of(found[precision], file), reference.threshold, within)
            for file in files
            for within in [tolerance_of(Manifest.load(folder))]
            if file not in hidden
        }
        ranked = sorted(filter(steadiness.get, steadiness), key=lambda file: -(steadiness[file] or 0))
        if chosen := _within_budget({file: jpegs[file] for file in ranked[: _PICTURES[precision]]}):
            write_references(folder, chosen, found[precision], reference.threshold)
        else:
            say(f"The {precision.upper()} export finds nothing that it may carry, so no device can check it.")
        counts[precision] = len(chosen)
    return counts


def _showable(catalog: Catalog, detections: pd.DataFrame) -> Catalog:
    """The train and val pictures that are labelled as an animal, and may hold no person and no vehicle.

    What a model finds in one that is labelled empty may be a person whom it never learnt.
    """
    labels, files = catalog.labels, catalog.images["file"]
    is_animal = labels["label"].isin([label for label in catalog.species if category(label) == "animal"])
    hidden = files_with_people(catalog, detections).union(labels.loc[~is_animal, "file"])
    shown = files.isin(set(labels["file"]) - hidden) & ~catalog.unnamed
    return catalog.where(shown & catalog.images["split"].isin(["train", *VAL_SPLITS]))


def _surest(reference: Reference, showable: Catalog) -> list[str]:
    """The pictures that the model is surest of, a species at a time."""
    best = best_species(reference.detections).drop_duplicates("file")
    best = best[best["file"].isin(showable.images["file"])].sort_values("confidence", ascending=False, kind="stable")
    best = best.assign(weak=best["confidence"] < reference.threshold, turn=best.groupby("label").cumcount())
    return list(best.sort_values(["weak", "turn"], kind="stable")["file"])


def _without_banners(picture: np.ndarray) -> np.ndarray:
    rows = round(len(picture) * _BANNER)
    return picture[rows : len(picture) - rows]


def _of(detections: pd.DataFrame, file: str) -> pd.DataFrame:
    return detections[detections["file"] == file]


def _within_budget(jpegs: Mapping[str, bytes]) -> dict[str, bytes]:
    chosen: dict[str, bytes] = {}
    for file, jpeg in jpegs.items():
        if len(jpeg) + sum(map(len, chosen.values())) <= MOST_BYTES:
            chosen[file] = jpeg
    return chosen
