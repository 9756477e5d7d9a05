"""An export's `engine/`: TensorRT engines that have repeated its references, and the record of where they run."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

from trapline.data.decoding import decode
from trapline.errors import TraplineError
from trapline.files import atomic_folder, digest, read_json, write_json
from trapline.inference.cuda import open_gpu
from trapline.inference.detector import Detector
from trapline.inference.exported import check_input, graph_files
from trapline.inference.references import check_references, check_whole, read_references
from trapline.inference.tensorrt_runtime import Plan, TensorRtRuntime, build_plan, import_tensorrt
from trapline.models.manifest import Manifest
from trapline.progress import say

ENGINE = "engine"
_RECORD = "engine.json"
_TIMED_ROUNDS = 5


@dataclass(frozen=True)
class Engine:
    """`engine.json`."""

    gpu: str
    capability: str
    tensorrt: str
    precision: str
    agreement: float
    latency_ms: float
    """From a decoded picture to its boxes: the median over the references."""
    bytes: int
    outputs: dict[str, list[str]]
    digest: str
    """Of the graphs and the engines made from them."""

    def __str__(self) -> str:
        return (
            f"{self.precision.upper()} for {self.gpu} and TensorRT {self.tensorrt}: {self.agreement:.0%} of the "
            f"reference detections, {self.latency_ms:.1f} ms an image, {self.bytes / 1e6:.1f} MB"
        )


def has_engine(export: Path) -> bool:
    return (export / ENGINE).is_dir()


def this_device() -> tuple[str, str, str]:
    """The GPU, its compute capability and TensorRT's version. An error says which is missing."""
    version, gpu = import_tensorrt().__version__, open_gpu()
    return gpu.name, gpu.capability, version


def can_run_engines() -> bool:
    with suppress(TraplineError):
        return bool(this_device())
    return False


def build_engine(export: Path) -> tuple[Engine, TensorRtRuntime]:
    """Nothing is written, and any older engine stays, unless the new one repeats the references."""
    device, manifest = this_device(), Manifest.load(export)
    check_whole(export)
    pictures = [decode(jpeg) for jpeg in read_references(export)[0].values()]
    say(f"Building the {manifest.precision.upper()} engine for {device[0]}. This can take minutes.")
    plans = {graph: build_plan(path, manifest.precision) for graph, path in _graphs(export).items()}
    runtime = TensorRtRuntime(plans)
    check_input(runtime, export)
    detector, seconds = Detector(manifest, runtime), []
    same = check_references(detector, export, runtime.name)
    for picture in pictures * _TIMED_ROUNDS:
        started = time.perf_counter()
        detector.detect([picture])
        seconds.append(time.perf_counter() - started)
    engine = Engine(
        *device,
        precision=manifest.precision,
        agreement=same,
        latency_ms=round(1000 * median(seconds), 2),
        bytes=sum(len(plan.data) for plan in plans.values()),
        outputs={graph: list(plan.outputs) for graph, plan in plans.items()},
        digest=_digest(export, plans),
    )
    with atomic_folder(export / ENGINE) as folder:
        for graph, plan in plans.items():
            (folder / f"{graph}.engine").write_bytes(plan.data)
        write_json(folder / _RECORD, asdict(engine))
    return engine, runtime


def open_engine(export: Path) -> TensorRtRuntime:
    """The export's engine, built from its ONNX if it has none that was made from these graphs for this device."""
    device, folder = this_device(), export / ENGINE
    try:
        engine = Engine(**read_json(folder / _RECORD))
        plans = {name: Plan((folder / f"{name}.engine").read_bytes(), each) for name, each in engine.outputs.items()}
        if (engine.gpu, engine.capability, engine.tensorrt) != device:
            say(f"{folder} was built for {engine.gpu} and TensorRT {engine.tensorrt}.")
        elif engine.digest == _digest(export, plans):
            check_input(runtime := TensorRtRuntime(plans), export)
            return runtime
        else:
            say(f"{folder} is damaged, or was built from other graphs.")
    except (AttributeError, OSError, TraplineError, TypeError):
        if has_engine(export):
            say(f"{folder} can't be loaded.")
    return build_engine(export)[1]


def _graphs(export: Path) -> dict[str, Path]:
    return {graph: export / f"{graph}.onnx" for graph in graph_files(export)}


def _digest(export: Path, plans: Mapping[str, Plan]) -> str:
    return digest(*(path.read_bytes() for path in _graphs(export).values()), *(plan.data for plan in plans.values()))
