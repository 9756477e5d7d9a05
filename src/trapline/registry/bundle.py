"""A bundle: the files of one model version. `model/` has the weights, and a folder for each export that passed."""

from pathlib import Path
from typing import Any

from trapline.files import digest, read_json
from trapline.inference.exported import has_fast_int8
from trapline.models.manifest import MANIFEST

TRAINED = "model"


def bundle_parts(model: Path, export: Path) -> dict[str, Path]:
    """The folders that make up a bundle, by their name in it."""
    precisions = read_json(export / "export.json")["precisions"]
    return {TRAINED: model} | {name: export / name for name, run in precisions.items() if run["status"] == "passed"}


def export_digests(model: Path, export: Path) -> dict[str, str]:
    """Of each file of the bundle's exports. The hash of the weights says nothing of how they were exported."""
    folders = (folder for name, folder in bundle_parts(model, export).items() if name != TRAINED)
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(export).as_posix(): digest(path.read_bytes()) for path in files}


def runnable(folder: Path) -> Path:
    """The model folder to predict with: a bundle's fastest export, which needs no torch, or else its weights."""
    fastest = [folder / "int8"] if has_fast_int8() else []
    for candidate in (folder, *fastest, folder / "fp32", folder / TRAINED):
        if (candidate / MANIFEST).is_file():
            return candidate
    return folder


def export_result(export: Path) -> dict[str, Any]:
    """The `status` and `reasons` of the FP32 export. A lower precision that fails is only left out of the bundle."""
    result = read_json(export / "export.json")
    return dict(result["precisions"].get("fp32", result))
