"""A bundle: the files of one model version. `model/` has the weights, and `fp32/` the export if it passed."""

import shutil
from pathlib import Path

from trapline.files import read_json
from trapline.models.manifest import MANIFEST


def write_bundle(model: Path, export: Path, out: Path) -> None:
    shutil.copytree(model, out / "model")
    for precision, result in read_json(export / "export.json")["precisions"].items():
        if result["status"] == "passed":
            shutil.copytree(export / precision, out / precision)


def runnable(folder: Path) -> Path:
    """The model folder to predict with: a bundle's export, which needs no torch, or else its weights."""
    for candidate in (folder, folder / "fp32", folder / "model"):
        if (candidate / MANIFEST).is_file():
            return candidate
    return folder
