"""Anything whose detections can be scored: an arm's outputs, or another tool's results file."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from trapline.data.catalog import Catalog
from trapline.data.detections import UNKNOWN
from trapline.data.labels import category
from trapline.data.listing import fold
from trapline.data.meaning import label_key
from trapline.data.megadetector import results_tables
from trapline.data.params import IngestParams
from trapline.data.reading import read_labels
from trapline.errors import TraplineError
from trapline.evaluation.naming import our_names, renamed, without_blanks
from trapline.evaluation.selection import CROSS_VAL, reviewed, seen_trans_images
from trapline.evaluation.speciesnet import as_megadetector, described_taxa, is_speciesnet
from trapline.files import read_json
from trapline.models.manifest import WEIGHTS, Manifest
from trapline.progress import say

WHOLE = "all"
"""The split of a labelled folder taken as one."""
_CATEGORIES = {"animal", "person", "vehicle"}
THRESHOLD = 0.2
"""For another tool's results: the usual one for MegaDetector 5."""
DETECTIONS, IMAGES = "detections.parquet", "images.parquet"
_NO_SPECIES = "{} names none of the labels' species, so only finding animals is scored."
_LISTED = 30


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
    threshold: float = THRESHOLD
    folds: "Entrant | None" = None
    """What its cross-validation found."""


def read_truth(folder: Path, params: IngestParams) -> Catalog:
    """A labelled folder's reviewed images, in their published splits, or else in `WHOLE`."""
    truth = reviewed(read_labels(folder, params, pictures=False))
    if truth.images.empty:
        raise TraplineError(f"{folder} has no labelled image. `trapline check` on it says why.")
    if truth.images["taken"].isna().all() and truth.images["sequence"].is_unique:
        say(f"{folder} has no times or sequences, so each image counts as an event.")
    images = truth.images.astype({"split": "str", "location": "str"}).fillna({"split": WHOLE, "location": "(unknown)"})
    return replace(truth, images=images)


def from_arm(truth: Catalog, model: Path, evaluation: Path, export: Path) -> Entrant:
    """Counts on the images that have the same picture and split now as when it was scored."""
    manifest, folds = Manifest.load(model), None
    scored = truth.images.merge(pd.read_parquet(evaluation / IMAGES), on=["file", "hash", "split"])
    if (folder := evaluation / CROSS_VAL).is_dir():
        files = truth.images.merge(pd.read_parquet(folder / IMAGES), on=["file", "hash"])["file"]
        folds = Entrant(pd.read_parquet(folder / DETECTIONS), frozenset(files), threshold=manifest.threshold)
    fp32 = read_json(export / "export.json")["precisions"].get("fp32", {}) if (export / "export.json").exists() else {}
    return Entrant(
        pd.read_parquet(evaluation / DETECTIONS),
        frozenset(scored.loc[~seen_trans_images(scored, manifest), "file"]),
        facts={
            "stages": manifest.stages,
            "parameters": manifest.parameters,
            "weights_bytes": path.stat().st_size if (path := model / WEIGHTS).is_file() else None,
            "bytes": fp32.get("bytes"),
            "latency_ms": fp32.get("latency_ms"),
        },
        history=read_json(model / "history.json"),
        threshold=manifest.threshold,
        folds=folds,
    )


def save_scored(truth: Catalog, detections: pd.DataFrame, folder: Path) -> None:
    """What `from_arm` reads."""
    folder.mkdir(exist_ok=True)
    detections.to_parquet(folder / DETECTIONS, index=False)
    truth.images[["file", "hash", "split"]].to_parquet(folder / IMAGES, index=False)


def from_results(truth: Catalog, path: Path, rename: Mapping[str, str] | None = None) -> Entrant:
    """MegaDetector's or SpeciesNet's file. An image that it lacks or failed on is not scored, for it is not empty."""
    results = read_json(path)
    results = as_megadetector(results, path) if is_speciesnet(results) else results
    detections, files = results_tables(results, path)
    names = same_files(files["file"].tolist(), truth.images["file"].tolist())
    if not names:
        theirs = f"'{files['file'].iloc[0]}'" if len(files) else "no files"
        ours = f"'{truth.images['file'].iloc[0]}'" if len(truth.images) else "none"
        raise TraplineError(
            f"{path} shares no image with the labels: it lists {theirs}, and they have {ours}. "
            "Run the detector on the labelled folder."
        )
    read = frozenset(files.loc[files["failure"].isna(), "file"].map(names).dropna())
    detections = detections.assign(file=detections["file"].map(names).astype("str")).dropna(subset="file")
    detections = without_blanks(detections)
    labels = our_names(detections["label"].unique(), truth.species, described_taxa(results), rename or {})
    known = set(labels.values()) & set(truth.species)
    species = set(truth.species) <= known or any(
        label_key(label) not in _CATEGORIES and category(label) == "animal" for label in known
    )
    counts = {
        "labelled images are not in the results": len(truth.images) - len(names),
        "images could not be read by the detector": len(names) - len(read),
        "images of the results have no label, or a name that fits several": len(files) - len(names),
    }
    notes = [f"{count:,} {what}, and are not scored." for what, count in counts.items() if count]
    notes += _naming_notes(labels, known) if species else [_NO_SPECIES.format(path.name)]
    return Entrant(renamed(detections, labels), read, species, notes=notes)


def _naming_notes(labels: dict[str, str], known: set[str]) -> list[str]:
    taken = [
        f"{theirs} as {ours}"
        for theirs, ours in labels.items()
        if label_key(theirs) != label_key(ours) and ours in known
    ]
    lists = {
        "Counted": taken,
        "Too coarse to be right or wrong": [theirs for theirs, ours in labels.items() if ours == UNKNOWN],
        "In no label, and so wrong unless --rename says otherwise": [*set(labels.values()) - known - {UNKNOWN}],
    }
    return [
        f"{title}: {', '.join(sorted(names)[:_LISTED])}{f' and {len(names) - _LISTED} more' * (len(names) > _LISTED)}."
        for title, names in lists.items()
        if names
    ]


def same_files(theirs: list[str], ours: list[str]) -> dict[str, str]:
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
