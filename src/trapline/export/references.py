"""Choosing the pictures that an export carries, so that a device can check it."""

from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from trapline.data.catalog import Catalog
from trapline.data.decoding import encode_jpeg
from trapline.data.detections import best_species
from trapline.data.privacy import files_with_people, with_people
from trapline.export.verification import Reference
from trapline.inference.agreement import agreement, tolerance_of
from trapline.inference.detector import Detector
from trapline.inference.references import detect_each, write_references
from trapline.progress import say

MOST_BYTES = 110_000
"""Of the pictures. Their detections take a quarter of that at most."""
_SIDE, _QUALITY = 384, 60
_PICTURES = {"fp32": 6, "fp16": 6, "int8": 10}
_CANDIDATES = 24
"""For a lower precision, which keeps those where rounding changes least."""


def store_references(
    exports: Mapping[str, Path], reference: Reference, catalog: Catalog, people: Collection[str]
) -> dict[str, int]:
    """Give each export, by precision, its `references/`, and say how many pictures each got."""
    catalog = with_people(catalog, people)
    files = _candidates(reference, catalog)[: _CANDIDATES if len(exports) > 1 else _PICTURES["fp32"]]
    jpegs = {file: encode_jpeg(reference.pictures.read(file, _SIDE), _QUALITY) for file in files}
    found = {precision: detect_each(Detector.load(folder), jpegs) for precision, folder in exports.items()}
    hidden = set().union(*(files_with_people(catalog, each) for each in found.values()))
    counts = {}
    for precision, folder in exports.items():
        steadiness = {
            file: agreement(_of(found["fp32"], file), _of(found[precision], file), reference.threshold, within)
            for file in files
            for within in [tolerance_of(precision)]
            if file not in hidden
        }
        ranked = sorted(filter(steadiness.get, steadiness), key=lambda file: -(steadiness[file] or 0))
        if chosen := _within_budget({file: jpegs[file] for file in ranked[: _PICTURES[precision]]}):
            write_references(folder, chosen, found[precision], reference.threshold)
        else:
            say(f"The {precision.upper()} export finds nothing that it may carry, so no device can check it.")
        counts[precision] = len(chosen)
    return counts


def _candidates(reference: Reference, catalog: Catalog) -> list[str]:
    """The pictures that the model is surest of, a species at a time. None may show a person."""
    hidden = files_with_people(catalog, reference.detections) | set(catalog.images.loc[catalog.unnamed, "file"])
    best = best_species(reference.detections).drop_duplicates("file")
    best = best[~best["file"].isin(hidden)].sort_values("confidence", ascending=False, kind="stable")
    best = best.assign(weak=best["confidence"] < reference.threshold, turn=best.groupby("label").cumcount())
    return list(best.sort_values(["weak", "turn"], kind="stable")["file"])


def _of(detections: pd.DataFrame, file: str) -> pd.DataFrame:
    return detections[detections["file"] == file]


def _within_budget(jpegs: Mapping[str, bytes]) -> dict[str, bytes]:
    chosen: dict[str, bytes] = {}
    for file, jpeg in jpegs.items():
        if len(jpeg) + sum(map(len, chosen.values())) <= MOST_BYTES:
            chosen[file] = jpeg
    return chosen
