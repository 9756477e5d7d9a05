"""Running an export with ONNX Runtime."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime


class OnnxRuntime:
    """An export's graphs take one picture at a time, as float32 from 0 to 255, 1 × H × W × 3, named `pixels`.

    Several threads may call `run` at once; they share the weights.
    """

    name, batch_size = "ONNX Runtime", 1

    def __init__(self, graphs: Mapping[str, Path | bytes], threads: int) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._sessions = {
            name: onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
            for name, graph in graphs.items()
        }

    def input_hw(self, graph: str) -> tuple[int, ...]:
        return tuple(self._sessions[graph].get_inputs()[0].shape[1:3])

    def run(self, graph: str, pixels: np.ndarray) -> list[np.ndarray]:
        each = [self._sessions[graph].run(None, {"pixels": one[None].astype(np.float32)}) for one in pixels]
        return [np.concatenate(outputs) for outputs in zip(*each, strict=True)]
