"""Building and running plain TensorRT engines, with the calls that versions 8.5 to 11 share."""

import threading
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trapline.errors import TraplineError
from trapline.inference.cuda import Tensor, open_gpu

_OLDEST = (8, 5)
_INSTALL = (
    "On a Jetson, run `sudo apt install nvidia-jetpack` and make the environment with --system-site-packages. "
    "Elsewhere, run `pip install tensorrt`, or `tensorrt-cu12` for a driver of CUDA 12."
)


class Plan(NamedTuple):
    data: bytes
    outputs: Sequence[str]
    """In the graph's order, which an engine need not keep."""


def import_tensorrt() -> Any:
    try:
        import tensorrt
    except (ImportError, OSError) as error:
        raise TraplineError(f"TensorRT can't be imported ({error}). {_INSTALL}") from error
    if _release(tensorrt) < _OLDEST:
        raise TraplineError(f"TensorRT {tensorrt.__version__} is too old: 8.5 or newer is needed. {_INSTALL}")
    return tensorrt


def build_plan(graph: Path, precision: str) -> Plan:
    trt = import_tensorrt()
    open_gpu().enter()
    major, builder = _release(trt)[0], _start(trt, trt.Builder)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH) if major < 10 else 0)
    parser = trt.OnnxParser(network, _logger(trt))
    if not parser.parse(graph.read_bytes()):
        errors = "; ".join(str(parser.get_error(number)) for number in range(parser.num_errors))
        raise TraplineError(f"TensorRT {trt.__version__} can't read {graph} ({errors}). Copy or export it again.")
    config = builder.create_builder_config()
    if major < 11 and precision != "fp32":  # From 11 on the graph's own types decide, and these flags are gone.
        config.set_flag(getattr(trt.BuilderFlag, precision.upper()))
    if (plan := builder.build_serialized_network(network, config)) is None:
        raise TraplineError(
            f"TensorRT {trt.__version__} can't build {graph}, for the reason that it printed. Free some of the GPU's "
            "memory, or use another precision."
        )
    return Plan(bytes(plan), [network.get_output(number).name for number in range(network.num_outputs)])


class TensorRtRuntime:
    """Several threads may call `run`; they take turns."""

    name, batch_size = "TensorRT", 1

    def __init__(self, plans: Mapping[str, Plan]) -> None:
        trt = import_tensorrt()
        self._gpu, self._turn = open_gpu(), threading.Lock()
        self._gpu.enter()
        self._runtime = _start(trt, trt.Runtime)
        self._graphs = {name: self._load(trt, plan) for name, plan in plans.items()}

    def input_hw(self, graph: str) -> tuple[int, ...]:
        return self._graphs[graph].pixels.shape[1:3]

    def run(self, graph: str, pixels: np.ndarray) -> list[np.ndarray]:
        loaded, each = self._graphs[graph], []
        for one in pixels.astype(np.float32):
            with self._turn:
                self._gpu.enter()
                loaded.pixels.write(one)
                if not loaded.context.execute_async_v3(self._gpu.stream):
                    raise TraplineError("TensorRT can't run the engine. Build it again with `trapline engine`.")
                self._gpu.wait()
                each.append([output.read() for output in loaded.outputs])
        return [np.concatenate(outputs) for outputs in zip(*each, strict=True)]

    def _load(self, trt: Any, plan: Plan) -> "_Loaded":
        engine = self._runtime.deserialize_cuda_engine(plan.data)
        if engine is None or (context := engine.create_execution_context()) is None:
            raise TraplineError("TensorRT can't load the engine. Free some of the GPU's memory, and build it again.")
        tensors = []
        for name in ("pixels", *plan.outputs):
            shape = tuple(engine.get_tensor_shape(name))
            if engine.get_tensor_dtype(name) != trt.float32 or min(shape) < 1:
                raise TraplineError(f"The engine's '{name}' is not float32 of a fixed shape. Export the model again.")
            tensors.append(Tensor(self._gpu, shape))
            context.set_tensor_address(name, tensors[-1].address)
        return _Loaded(engine, context, tensors[0], tensors[1:])


class _Loaded(NamedTuple):
    engine: Any
    """It must outlive its context."""
    context: Any
    pixels: Tensor
    outputs: list[Tensor]


def _start(trt: Any, kind: Any) -> Any:
    try:
        return kind(_logger(trt))
    except TypeError as error:  # The bindings' way to say that CUDA didn't start.
        raise TraplineError(
            f"TensorRT {trt.__version__} can't start CUDA. It may be for a newer one than the driver's. {_INSTALL}"
        ) from error


def _release(trt: Any) -> tuple[int, ...]:
    return tuple(int(part) for part in trt.__version__.split(".")[:2])


@cache
def _logger(trt: Any) -> Any:
    """TensorRT keeps the first that it is given for as long as the process lives."""
    logger = trt.Logger(trt.Logger.ERROR)
    trt.init_libnvinfer_plugins(logger, "")  # RoiAlign is a plugin. Only the parser would load those by itself.
    return logger
