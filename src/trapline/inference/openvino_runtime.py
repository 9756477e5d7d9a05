"""Running an INT8 export with OpenVINO, which keeps a convolution, its activation and its rounding in one kernel."""

import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

import numpy as np

# OpenVINO's converter reports its own import to Intel, and OpenVINO does without it if that import fails.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
import openvino  # noqa: E402


class OpenVinoRuntime:
    """`streams` threads may be in `run` at once, each on `threads` cores; more wait their turn."""

    name, batch_size = "OpenVINO", 1

    def __init__(self, graphs: Mapping[str, bytes], streams: int, threads: int) -> None:
        core = openvino.Core()
        settings = {
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": streams * threads,
            "ENABLE_CPU_PINNING": False,
            "ENABLE_HYPER_THREADING": True,
            "INFERENCE_PRECISION_HINT": "f32",  # Or a newer processor would run the float layers in 16 bits.
        }
        self._idle: dict[str, SimpleQueue[Any]] = {name: SimpleQueue() for name in graphs}
        self._input_hw = {}

        def compile_graph(graph: bytes) -> Any:
            steps = openvino.preprocess.PrePostProcessor(core.read_model(graph))
            steps.input().tensor().set_element_type(openvino.Type.u8)
            return core.compile_model(steps.build(), "CPU", settings)

        with ThreadPoolExecutor() as pool:
            models = dict(zip(graphs, pool.map(compile_graph, graphs.values()), strict=True))
        for name, compiled in models.items():
            self._input_hw[name] = tuple(compiled.input().shape)[1:3]
            for _ in range(streams):
                self._idle[name].put(compiled.create_infer_request())

    def input_hw(self, graph: str) -> tuple[int, ...]:
        return self._input_hw[graph]

    def run(self, graph: str, pixels: np.ndarray) -> list[np.ndarray]:
        request, each = self._idle[graph].get(), []
        try:
            for one in pixels:
                request.start_async([one[None]])  # `infer` would tie this thread to a stream that may be busy.
                request.wait()
                each.append([tensor.data.copy() for tensor in request.output_tensors])
        finally:
            self._idle[graph].put(request)
        return [np.concatenate(outputs) for outputs in zip(*each, strict=True)]
