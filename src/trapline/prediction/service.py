"""The model that a watch runs: its own copy, which only an export that repeats its references replaces.

The copy outlasts a restart, so a device goes on working with a broken export in place or its registry out of reach.
"""

import math
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from trapline.errors import TraplineError, describe
from trapline.files import digest, read_json, write_json
from trapline.hardware import cores
from trapline.inference.engines import ENGINE
from trapline.inference.references import REFERENCES, check_references, check_whole, has_references
from trapline.models.manifest import MANIFEST, WEIGHTS
from trapline.prediction.durable import sync
from trapline.prediction.model import Model, forms
from trapline.registry.bundle import exports_in, first_that_works, runnables
from trapline.registry.resolve import SCHEME, find_model

REGISTRY_POLL_S = 60.0
RETRY_S = 600.0
"""A refusal may have come from a full disk or a busy GPU."""
_RECORD = "service.json"


class Service:
    model: Model
    name: str

    def __init__(self, wanted: str | Path | None, home: Path, tell: Callable[[str], None]) -> None:
        """`wanted` is as `--model` gives it. The copy is kept in `home`."""
        self._wanted, self._home, self._tell = wanted, home, tell
        self._is_remote = str(wanted).startswith(SCHEME)
        self._source = str(wanted) if self._is_remote else str(Path(wanted or ".").expanduser().absolute())
        self._serving: str | None = None
        self._refused, self._asked = ("", -math.inf), -math.inf
        try:
            self._resume()
        except (KeyError, OSError, TraplineError, TypeError):
            self._serving = None
        if self._serving is None:
            self._take_offer()
        self.refresh()

    def refresh(self) -> None:
        """Take up a new export or a moved alias, if it passes."""
        if self._is_remote and time.monotonic() - self._asked < REGISTRY_POLL_S:
            return
        try:
            self._take_offer()
        except (OSError, TraplineError) as error:
            self._tell(f"Keeping {self.name}. {describe(error)}")
        self._asked = time.monotonic()  # From the end, or a registry that takes minutes to fail leaves files no time.

    def _resume(self) -> None:
        record = read_json(self._home / _RECORD)
        if record["source"] == self._source:
            kept = forms(self._home / record["copy"])
            model = first_that_works([partial(_verified, *form, required=False) for form in kept])
            self._serve(model, record["name"], record["signature"])

    def _take_offer(self) -> None:
        bundle, name = find_model(self._wanted, Path.cwd())
        signature = _signature(bundle, name)
        if signature == self._serving or (signature == self._refused[0] and time.monotonic() < self._refused[1]):
            return
        offered = forms(bundle, build=self._serving is not None and self.model.on_engine)
        copy = self._home / f"model-{signature}"
        try:
            model = first_that_works([partial(self._copied, *form, copy) for form in offered])
            if _signature(bundle, name) != signature:
                raise TraplineError(f"{bundle} changed while it was checked. It will be checked again.")
            sync(*copy.rglob("*"), copy)
            record = {"source": self._source, "copy": copy.name, "name": name, "signature": signature}
            write_json(self._home / _RECORD, record)
        except (OSError, TraplineError):
            self._refused = signature, time.monotonic() + RETRY_S
            shutil.rmtree(copy, ignore_errors=True)
            raise
        self._refused = "", -math.inf
        self._serve(model, name, signature)
        sync(self._home / _RECORD, self._home)
        for old in set(self._home.glob("model-*")) - {copy}:
            shutil.rmtree(old, ignore_errors=True)

    def _copied(self, folder: Path, on_engine: bool, copy: Path) -> Model:
        """It is the copy that is checked, since the original may change at any moment."""
        shutil.rmtree(copy, ignore_errors=True)
        for path in _model_files(folder):
            (target := copy / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
        try:
            return _verified(copy, on_engine, required=self._serving is not None)
        except TraplineError as error:
            raise TraplineError(str(error).replace(str(copy), str(folder))) from error

    def _serve(self, model: Model, name: str, signature: str) -> None:
        self.model, self.name, self._serving = model, name, signature
        model.announce(name)
        if not has_references(model.folder):
            self._tell(f"{name} carries no references, so it runs unchecked.")


def _verified(folder: Path, on_engine: bool, required: bool) -> Model:
    """A first model may do without references, as it replaces nothing."""
    if checked := required or has_references(folder):
        check_whole(folder)
    model = Model(folder, cores(), on_engine)
    if checked:
        check_references(model.detector, folder, model.runtime)
    return model


def _signature(bundle: Path, name: str) -> str:
    files = [path for folder in {*exports_in(bundle), *runnables(bundle)} for path in _model_files(folder)]
    return digest(name, sorted((str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files))[:16]


def _model_files(folder: Path) -> list[Path]:
    """The folder may hold other things, such as the log."""
    patterns = MANIFEST, WEIGHTS, "*.onnx", "*.data", f"{REFERENCES}/*", f"{ENGINE}/*"
    return [path for pattern in patterns for path in folder.glob(pattern) if not path.name.startswith(".")]
