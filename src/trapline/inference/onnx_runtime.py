"""Running an export with ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnxruntime

from trapline.hardware import cores


class OnnxRuntime:
    """An export's graphs take one picture at a time, as float32 from 0 to 255, 1 × H × W × 3, named `pixels`."""

    batch_size = 1

    def __init__(self, folder: Path) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = cores()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._sessions = {
            path.stem: onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
            for path in folder.glob("*.onnx")
        }

    def run(self, graph: str, pixels: np.ndarray) -> list[np.ndarray]:
        each = [self._sessions[graph].run(None, {"pixels": one[None].astype(np.float32)}) for one in pixels]
        return [np.concatenate(outputs) for outputs in zip(*each, strict=True)]
