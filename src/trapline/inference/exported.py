"""Opening an export in the runtime that is fastest for it."""

import platform
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from trapline.errors import TraplineError
from trapline.hardware import cores
from trapline.inference.detector import Detector, Runtime
from trapline.inference.references import check_references, has_references
from trapline.models.manifest import Manifest
from trapline.progress import say

CPU_FORM = ".cpu.onnx"
"""An INT8 export has each graph in a form for CPUs, beside the `.onnx` that follows TensorRT's rules."""
_MIN_INTEGER_SHARE = 0.75


class ExportRuntime(Runtime, Protocol):
    name: str

    def input_hw(self, graph: str) -> tuple[int, ...]:
        """The height and width that a graph takes."""


def graph_files(folder: Path) -> dict[str, Path]:
    """The files that run on a CPU."""
    manifest = Manifest.load(folder)
    ending = CPU_FORM if manifest.precision == "int8" else ".onnx"
    return {graph: folder / f"{graph}{ending}" for graph in ("frame", "crop")[: 2 if manifest.inputs.crops else 1]}


def has_fast_int8() -> bool:
    """Whether OpenVINO is here, which has integer kernels for every INT8 layer."""
    return platform.machine().lower() in ("x86_64", "amd64") and find_spec("openvino") is not None


def gains_from_int8(folder: Path) -> bool:
    """ONNX Runtime imitates in float the layers that it has no kernel for, which is slower than FP32."""
    if has_fast_int8():
        return True
    stamps = ((path, path.stat().st_mtime_ns) for path in graph_files(folder).values() if path.is_file())
    return all(_integer_share(*stamp) >= _MIN_INTEGER_SHARE for stamp in stamps)


@lru_cache(maxsize=8)
def _integer_share(path: Path, _mtime_ns: int) -> float:
    from google.protobuf.message import DecodeError

    from trapline.inference.integer_layers import with_integer_layers

    try:
        return with_integer_layers(path)[1]
    except DecodeError:
        return 0


def runtime_name(manifest: Manifest) -> str:
    return "OpenVINO" if manifest.precision == "int8" and has_fast_int8() else "ONNX Runtime"


def open_export(folder: Path, streams: int = 1) -> ExportRuntime:
    """The cores are shared out among `streams` threads that will call it at once.

    Integer arithmetic differs between runtimes and processors, so INT8 runs only where it repeats its references.
    """
    manifest = Manifest.load(folder)
    if (name := runtime_name(manifest)) == "OpenVINO" and has_references(folder):
        try:
            return _open_checked(name, folder, streams)
        except TraplineError as error:
            say(f"Trying ONNX Runtime, since OpenVINO won't do: {error}")
            name = "ONNX Runtime"
    return _open_checked(name, folder, streams)


def check_input(runtime: ExportRuntime, folder: Path) -> None:
    if (taken := runtime.input_hw("frame")) != (given := Manifest.load(folder).inputs.frame_hw):
        raise TraplineError(
            f"{graph_files(folder)['frame']} takes frames of {taken}, but its manifest letterboxes to {given}. "
            "Copy or export the model again."
        )


def _open_checked(name: str, folder: Path, streams: int) -> ExportRuntime:
    manifest, files = Manifest.load(folder), graph_files(folder)
    try:
        runtime = _open(name, files, streams, max(1, cores() // streams))
    except ImportError:
        raise
    except Exception as error:  # The two runtimes' errors have no other base in common.
        names = " or ".join(map(str, files.values()))
        raise TraplineError(f"{names} can't be loaded ({error}). Copy or export the model again.") from error
    check_input(runtime, folder)
    if manifest.precision == "int8" and has_references(folder):
        check_references(Detector(manifest, runtime), folder, name)
    return runtime


def _open(name: str, files: dict[str, Path], streams: int, threads: int) -> ExportRuntime:
    if name == "OpenVINO":
        from trapline.inference.openvino_runtime import OpenVinoRuntime

        return OpenVinoRuntime({graph: path.read_bytes() for graph, path in files.items()}, streams, threads)
    from trapline.inference.onnx_runtime import OnnxRuntime

    if files["frame"].name.endswith(CPU_FORM):
        from trapline.inference.integer_layers import with_integer_layers

        return OnnxRuntime({graph: with_integer_layers(path)[0] for graph, path in files.items()}, threads)
    return OnnxRuntime(files, threads)
