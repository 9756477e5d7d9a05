"""A bundle: the files of one model version. `model/` has the weights, and a folder for each export that passed."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, TypeVar

from trapline.errors import TraplineError, describe
from trapline.files import digest, read_json
from trapline.inference.engines import ENGINE
from trapline.inference.exported import gains_from_int8
from trapline.models.manifest import MANIFEST, Manifest
from trapline.progress import say

TRAINED = "model"
T = TypeVar("T")


def bundle_parts(model: Path, export: Path) -> dict[str, Path]:
    """The folders that make up a bundle, by their name in it."""
    precisions = read_json(export / "export.json")["precisions"]
    return {TRAINED: model} | {name: export / name for name, run in precisions.items() if run["status"] == "passed"}


def export_digests(model: Path, export: Path) -> dict[str, str]:
    """Of each file of the bundle's exports. The hash of the weights says nothing of how they were exported.

    Engines are left out, since no two builds give the same bytes.
    """
    folders = (folder for name, folder in bundle_parts(model, export).items() if name != TRAINED)
    files = (
        path for folder in folders for path in folder.rglob("*") if path.is_file() and path.parent != folder / ENGINE
    )
    return {path.relative_to(export).as_posix(): digest(path.read_bytes()) for path in files}


def exports_in(folder: Path) -> list[Path]:
    """A bundle's exports, the lowest precision first; or the folder itself, if it is one."""
    if (folder / MANIFEST).is_file():
        return [folder] if Manifest.load(folder).runtime == "onnx" else []
    return [folder / name for name in ("int8", "fp16", "fp32") if (folder / name / MANIFEST).is_file()]


def shipped(parts: Collection[str]) -> str:
    """The part of a bundle that a small device runs."""
    return next((name for name in ("int8", "fp32") if name in parts), TRAINED)


def runnables(folder: Path) -> list[Path]:
    """The model folders to try on a CPU: a bundle's INT8 export, then its FP32 one or else its weights."""
    int8, *others = (folder / name for name in ("int8", "fp32", TRAINED))
    exact = [each for each in (folder, *others) if (each / MANIFEST).is_file()][:1]
    if exact != [folder] and (int8 / MANIFEST).is_file() and (not exact or gains_from_int8(int8)):
        return [int8, *exact]
    return exact or [folder]


def runnable(folder: Path) -> Path:
    return runnables(folder)[0]


def first_that_works(attempts: Sequence[Callable[[], T]]) -> T:
    """Each failure is told, and the last is raised."""
    for attempt in attempts[:-1]:
        try:
            return attempt()
        except (TraplineError, OSError) as error:
            say(f"Passed over: {describe(error)}")
    return attempts[-1]()


def export_result(export: Path) -> dict[str, Any]:
    """The `status` and `reasons` of the FP32 export. A lower precision that fails is only left out of the bundle."""
    result = read_json(export / "export.json")
    return dict(result["precisions"].get("fp32", result))
