"""Opening an export in the runtime that is fastest for it."""

import platform
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from trapline.errors import TraplineError
from trapline.hardware import cores
from trapline.models.manifest import Manifest

if TYPE_CHECKING:
    from trapline.inference.onnx_runtime import OnnxRuntime
    from trapline.inference.openvino_runtime import OpenVinoRuntime

CPU_FORM = ".cpu.onnx"
"""An INT8 export has each graph in a form for CPUs, beside the `.onnx` that follows TensorRT's rules."""


def graph_files(folder: Path) -> dict[str, Path]:
    """The files that run on a CPU."""
    manifest = Manifest.load(folder)
    ending = CPU_FORM if manifest.precision == "int8" else ".onnx"
    return {graph: folder / f"{graph}{ending}" for graph in ("frame", "crop")[: 2 if manifest.inputs.crops else 1]}


def has_fast_int8() -> bool:
    """Elsewhere an INT8 export still runs, but its rounding is only imitated in float."""
    return platform.machine().lower() in ("x86_64", "amd64") and find_spec("openvino") is not None


def runtime_name(manifest: Manifest) -> str:
    return "OpenVINO" if manifest.precision == "int8" and has_fast_int8() else "ONNX Runtime"


def open_export(folder: Path, streams: int = 1) -> "OnnxRuntime | OpenVinoRuntime":
    """The cores are shared out among `streams` threads that will call it at once."""
    manifest, files = Manifest.load(folder), graph_files(folder)
    try:
        runtime = _open(runtime_name(manifest), files, streams, max(1, cores() // streams))
    except ImportError:
        raise
    except Exception as error:  # The two runtimes' errors have no other base in common.
        names = " or ".join(map(str, files.values()))
        raise TraplineError(f"{names} can't be loaded ({error}). Copy or export the model again.") from error
    if (taken := runtime.input_hw("frame")) != manifest.inputs.frame_hw:
        raise TraplineError(
            f"{files['frame']} takes frames of {taken}, but its manifest letterboxes to {manifest.inputs.frame_hw}. "
            "Copy or export the model again."
        )
    return runtime


def _open(name: str, files: dict[str, Path], streams: int, threads: int) -> "OnnxRuntime | OpenVinoRuntime":
    if name == "OpenVINO":
        from trapline.inference.openvino_runtime import OpenVinoRuntime

        return OpenVinoRuntime({graph: path.read_bytes() for graph, path in files.items()}, streams, threads)
    from trapline.inference.onnx_runtime import OnnxRuntime

    return OnnxRuntime(files, threads)
