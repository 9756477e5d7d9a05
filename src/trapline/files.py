"""Reading, hashing and writing files, so that a half-written one never counts as done."""

import hashlib
import json
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from trapline.errors import TraplineError

PARTIAL = ".trapline-partial"
"""The ending of whatever is still being written."""
_RETRIES_S = (0.05, 0.2, 0.5, 1)


def digest(*parts: Any) -> str:
    """A 128-bit name for bytes, or for anything that JSON can hold."""
    total = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True, default=str).encode()
        total.update(len(data).to_bytes(8, "little"))
        total.update(data)
    return total.hexdigest()[:32]


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise TraplineError(f"{path} can't be read: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise TraplineError(f"{path} is not valid JSON: {error}. Mend it or export it again.") from error


def write_json(path: Path, value: Any) -> None:
    """Write strict JSON: what was not measured is null, never NaN."""
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as partial:
        partial.write_bytes(text.encode())


def copy_file(source: Path, target: Path) -> None:
    with atomic_file(target) as partial:
        shutil.copyfile(source, partial)


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """A path to write, which takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        yield partial
        _replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """An empty folder to fill, which takes the place of `path` if the block succeeds."""
    partial, replaced = (path.with_name(f".{path.name}-{age}{PARTIAL}") for age in ("new", "old"))
    for leftover in (partial, replaced):
        shutil.rmtree(leftover, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        yield partial
        if path.exists():
            _replace(path, replaced)
        _replace(partial, path)
    finally:
        for leftover in (partial, replaced):
            shutil.rmtree(leftover, ignore_errors=True)


def _replace(source: Path, target: Path) -> None:
    """Windows refuses while another program has either open, as a virus scanner has each new file for a moment."""
    for pause in _RETRIES_S:
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(pause)
    try:
        os.replace(source, target)
    except PermissionError as error:
        held = source if target.name.endswith(PARTIAL) else target
        raise PermissionError(error.errno, "It is open in another program, or read-only", str(held)) from error
