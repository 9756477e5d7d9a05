"""Anything whose detections can be scored: an arm's outputs, or another tool's results file."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from trapline.data.catalog import Catalog
from trapline.data.labels import category
from trapline.data.listing import fold
from trapline.data.megadetector import read_results
from trapline.data.reading import read_labels
from trapline.errors import TraplineError
from trapline.evaluation.selection import reviewed, seen_trans_images
from trapline.files import read_json
from trapline.models.manifest import Manifest

WHOLE = "all"
"""The split of a labelled folder taken as one."""
_CATEGORIES = {"animal", "person", "vehicle"}


@dataclass(frozen=True)
class Entrant:
    detections: pd.DataFrame
    files: frozenset[str]
    """The images of the truth that it looked at and may be scored on."""
    species: bool = True
    """Whether it names species, and so can be scored by them."""
    facts: dict[str, Any] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_truth(folder: Path) -> Catalog:
    """A labelled folder's reviewed images, in their published splits, or else in `WHOLE`."""
    truth = reviewed(read_labels(folder, pictures=False))
    if truth.images.empty:
        raise TraplineError(f"{folder} has no labelled image. `trapline check` on it says why.")
    images = truth.images.astype({"split": "str", "location": "str"}).fillna({"split": WHOLE, "location": "(unknown)"})
    return replace(truth, images=images)


def from_arm(truth: Catalog, model: Path, evaluation: Path, export: Path) -> Entrant:
    """Counts on the images that have the same picture and split now as when it was scored."""
    manifest = Manifest.load(model)
    scored = truth.images.merge(pd.read_parquet(evaluation / "images.parquet"), on=["file", "hash", "split"])
    fp32 = read_json(export / "export.json")["precisions"].get("fp32", {}) if (export / "export.json").exists() else {}
    return Entrant(
        pd.read_parquet(evaluation / "detections.parquet"),
        frozenset(scored.loc[~seen_trans_images(scored, manifest), "file"]),
        facts={
            "parameters": manifest.parameters,
            "bytes": fp32.get("bytes"),
            "latency_ms": fp32.get("latency_ms"),
        },
        history=read_json(model / "history.json"),
    )


def from_results(truth: Catalog, path: Path) -> Entrant:
    """A MegaDetector-format file. An image that it lacks or failed on is not scored, for it is not an empty one."""
    detections, files = read_results(path)
    names = _same_files(files["file"].tolist(), truth.images["file"].tolist())
    if not names:
        theirs = f"'{files['file'].iloc[0]}'" if len(files) else "no files"
        ours = f"'{truth.images['file'].iloc[0]}'" if len(truth.images) else "none"
        raise TraplineError(
            f"{path} shares no image with the labels: it lists {theirs}, and they have {ours}. "
            "Run the detector on the labelled folder."
        )
    read = frozenset(files.loc[files["failure"].isna(), "file"].map(names).dropna())
    detections = detections.assign(file=detections["file"].map(names).astype("str")).dropna(subset="file")
    spellings = {_plain(label): label for label in truth.classes}
    labels = {label: spellings.get(_plain(label), label) for label in detections["label"].unique()}
    detections["label"] = detections["label"].map(labels).astype("str")
    known = {label for label in labels.values() if label in truth.classes}
    species = set(truth.classes) <= known or any(
        _plain(label) not in _CATEGORIES and category(label) == "animal" for label in known
    )
    counts = {
        "labelled images are not in the results": len(truth.images) - len(names),
        "images could not be read by the detector": len(names) - len(read),
        "images of the results have no label, or a name that fits several": len(files) - len(names),
    }
    notes = [f"{count:,} {what}, and are not scored." for what, count in counts.items() if count]
    if not species:
        notes.append(f"{path.name} names none of the labels' species, so only finding animals is scored.")
    elif strange := sorted(set(labels.values()) - known - _CATEGORIES):
        notes.append(f"Named in the results but on no labelled box: {', '.join(strange[:10])}.")
    return Entrant(detections.reset_index(drop=True), read, species, notes=notes)


def _plain(label: str) -> str:
    return " ".join(fold(label).replace("_", " ").split())


def _same_files(theirs: list[str], ours: list[str]) -> dict[str, str]:
    """Their paths to ours, where one is the other or its only ending: tools differ in the folder they start from."""
    names = {file: file for file in set(theirs) & set(ours)}
    theirs, ours = ([file for file in side if file not in names] for side in (theirs, ours))
    pairs = {*_endings_in(theirs, ours), *((their, our) for our, their in _endings_in(ours, theirs))}
    their_uses, our_uses = (Counter(pair[side] for pair in pairs) for side in (0, 1))
    return names | {their: our for their, our in pairs if their_uses[their] == our_uses[our] == 1}


def _endings_in(long: list[str], short: list[str]) -> list[tuple[str, str]]:
    known: dict[str, list[str]] = {}
    for file in short:
        known.setdefault(fold(file), []).append(file)
    pairs = []
    for file in long:
        parts = fold(file).split("/")
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        pairs += [(file, other) for other in next((known[ending] for ending in endings if ending in known), [])]
    return pairs
