"""An export's `references/`: a few small pictures and what it found in them when it was accepted.

With them, any machine can tell whether its copy, its runtime and its engine are the model that passed the gate.
"""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from trapline.data.decoding import decode
from trapline.data.detections import detections_table
from trapline.errors import TraplineError
from trapline.files import atomic_folder, digest, read_json, write_json
from trapline.inference.agreement import agreement, tolerance_of
from trapline.inference.detector import Detector
from trapline.models.manifest import MANIFEST, Manifest

REFERENCES = "references"
MIN_AGREEMENT = 0.8
"""Of a dozen boxes, one may go to a neighbouring candidate when another processor rounds differently."""
MIN_INT8_AGREEMENT = 0.7
"""Its gate already lets one box in seven differ, and a dozen boxes are a small sample."""
_DETECTIONS, _PARTS = "detections.json", "parts.json"
_COMPARED_BOXES, _STORED_BOXES, _STORED_SPECIES = 8, 20, 2


def has_references(export: Path) -> bool:
    return (export / REFERENCES).is_dir()


def detect_each(detector: Detector, jpegs: Mapping[str, bytes]) -> pd.DataFrame:
    found = [detector.detect([decode(jpeg)])[0] for jpeg in jpegs.values()]
    return detections_table(list(jpegs), found, detector.manifest.labels)


def write_references(export: Path, jpegs: Mapping[str, bytes], detections: pd.DataFrame, threshold: float) -> None:
    """The pictures are numbered, since a file's name may tell where its camera is."""
    names = {file: f"{number}.jpg" for number, file in enumerate(jpegs, 1)}
    rows = detections[detections["file"].isin(names) & (detections["box"] < _STORED_BOXES)]
    rows = rows.groupby(["file", "box"]).head(_STORED_SPECIES)
    threshold = max([threshold, *rows.loc[rows["box"] == _COMPARED_BOXES, "confidence"]])
    columns = rows.assign(file=rows["file"].map(names)).round(4).to_dict("list")
    with atomic_folder(export / REFERENCES) as folder:
        for file, name in names.items():
            (folder / name).write_bytes(jpegs[file])
        write_json(folder / _DETECTIONS, {"pictures": [*names.values()], "threshold": threshold, "boxes": columns})
        write_json(folder / _PARTS, _parts(export))


def check_whole(export: Path) -> None:
    """Two trainings may agree on a few easy pictures, so a folder caught halfway through a copy is told by digests."""
    _require_references(export)
    stored = read_json(export / REFERENCES / _PARTS)
    for name, found in _parts(export).items():
        if not isinstance(stored, dict) or stored.get(name) != found:
            raise TraplineError(f"{export / name} is not the file that its references were made with. Copy it again.")


def read_references(export: Path) -> tuple[dict[str, bytes], pd.DataFrame, float]:
    """The pictures, their detections, and the confidence from which those are compared."""
    folder = export / REFERENCES
    _require_references(export)
    stored = read_json(folder / _DETECTIONS)
    try:
        jpegs = {name: (folder / Path(name).name).read_bytes() for name in stored["pictures"]}
        for jpeg in jpegs.values():
            decode(jpeg)
        like = detections_table([], [], [""])
        return jpegs, pd.DataFrame(stored["boxes"])[like.columns].astype(like.dtypes), float(stored["threshold"])
    except (KeyError, OSError, TraplineError, TypeError, ValueError) as error:
        raise TraplineError(f"{folder} is incomplete or damaged ({error}). Copy the export again.") from error


def check_references(detector: Detector, export: Path, runtime: str) -> float:
    """The share of detections that it repeats. Too small a share is an error."""
    jpegs, expected, threshold = read_references(export)
    same = agreement(expected, detect_each(detector, jpegs), threshold, tolerance_of(detector.manifest)) or 0
    if same < (least := MIN_INT8_AGREEMENT if detector.manifest.precision == "int8" else MIN_AGREEMENT):
        raise TraplineError(
            f"{export} repeats only {same:.0%} of its reference detections in {runtime}; it must repeat "
            f"{least:.0%}. Copy the export again, or use another precision."
        )
    return same


def _require_references(export: Path) -> None:
    if not has_references(export):
        raise TraplineError(
            f"{export} has no {REFERENCES}/ to be checked against. Copy the whole of an export. One gets none if its "
            "model finds nothing in the pictures of animals with no person."
        )


def _parts(export: Path) -> dict[str, str]:
    """The manifest counts by its weights alone, so that its threshold can be changed."""
    graphs = {path.name: digest(path.read_bytes()) for path in sorted(export.glob("[!.]*.onnx"))}
    return {MANIFEST: Manifest.load(export).weights_hash, **graphs}
