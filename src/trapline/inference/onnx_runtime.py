"""Running an export with ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph, InvalidProtobuf, NoSuchFile

from trapline.errors import TraplineError
from trapline.hardware import cores
from trapline.models.manifest import Manifest


class OnnxRuntime:
    """An export's graphs take one picture at a time, as float32 from 0 to 255, 1 × H × W × 3, named `pixels`.

    Several threads may call `run` at once; they share the weights.
    """

    batch_size = 1

    def __init__(self, folder: Path, threads: int | None = None) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or cores()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._sessions = {}
        for path in graph_files(folder):
            try:
                self._sessions[path.stem] = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
            except (Fail, InvalidArgument, InvalidGraph, InvalidProtobuf, NoSuchFile) as error:
                raise TraplineError(f"{path} can't be loaded ({error}). Copy or export the model again.") from error

    def run(self, graph: str, pixels: np.ndarray) -> list[np.ndarray]:
        each = [self._sessions[graph].run(None, {"pixels": one[None].astype(np.float32)}) for one in pixels]
        return [np.concatenate(outputs) for outputs in zip(*each, strict=True)]


def graph_files(folder: Path) -> list[Path]:
    graphs = ("frame", "crop") if Manifest.load(folder).inputs.crops else ("frame",)
    return [folder / f"{graph}.onnx" for graph in graphs]
