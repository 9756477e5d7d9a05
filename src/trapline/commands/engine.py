"""`trapline.engine`."""

from functools import partial
from pathlib import Path

from trapline.errors import TraplineError
from trapline.inference.engines import ENGINE, Engine, build_engine, this_device
from trapline.progress import say
from trapline.registry.bundle import exports_in, first_that_works
from trapline.registry.resolve import find_model


def engine(model: str | Path | None = None) -> Engine:
    """Build an export's TensorRT engine on this GPU, check it and time it. `predict` runs it from then on.

    Of several precisions, it takes the lowest that repeats its references.
    """
    this_device()
    folder, name = find_model(model, Path.cwd())
    if not (exports := exports_in(folder)):
        raise TraplineError(f"{folder} holds no export. Name one, such as out/arms/ARM/export or its fp16 folder.")
    return first_that_works([partial(_build, export, name) for export in exports])


def _build(export: Path, name: str) -> Engine:
    built = build_engine(export)[0]
    say(f"The engine of {name} is in {export / ENGINE}.")
    return built
