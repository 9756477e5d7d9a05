"""The store: features and checkpoints that outlive a stage. Deleting it costs only time."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from trapline.errors import TraplineError
from trapline.files import PARTIAL, atomic_file, digest

_DIGEST = re.compile(r"[0-9a-f]{32}")
_NOTE = re.compile(rf"notes/{_DIGEST.pattern}")
_OURS = re.compile(rf"([0-9a-f]{{2}})/(\1[0-9a-f]{{30}}|\.[0-9a-f]{{32}}{re.escape(PARTIAL)})")
"""Nothing else is ever deleted, as the store may be pointed at a place that holds other files."""
_SLACK = 0.1
"""The share of the cap that is freed at once, and that a process may write before it measures again."""

_ABANDONED_S = 3600
"""A half-written file of this age was left by a process that was killed."""


class _Entry(NamedTuple):
    used: float
    size: int
    name: str


@dataclass
class Store:
    """Bytes by key, where a key names all that made them. The least recently used go first."""

    folder: Path
    max_bytes: int
    _room: float = field(default=0, init=False, repr=False, compare=False)

    def get(self, key: str) -> bytes | None:
        path = self.folder / _name(key)
        try:
            os.utime(path)
            return path.read_bytes()
        except FileNotFoundError:
            return None

    def put(self, key: str, data: bytes) -> None:
        if len(data) > self.max_bytes:
            return
        if len(data) > self._room:
            self._room = min(self._make_room(len(data)), len(data) + _SLACK * self.max_bytes)
        self._room -= len(data)
        self._write(key, data)

    def put_note(self, key: str, data: bytes) -> None:
        """For a key from `note_key`: a few bytes that the cap neither counts nor evicts."""
        self._write(key, data)

    def delete(self, key: str) -> None:
        self._remove(_name(key))

    def trim(self) -> None:
        """Bring the store under its cap."""
        self._make_room(0)

    def _make_room(self, needed: int) -> int:
        """Returns the bytes that are then free."""
        entries = sorted(entry for entry in self._entries() if _OURS.fullmatch(entry.name))
        for entry in [e for e in entries if e.name.endswith(PARTIAL) and e.used < time.time() - _ABANDONED_S]:
            self._remove(entry.name)
            entries.remove(entry)
        free = self.max_bytes - sum(entry.size for entry in entries)
        if free < needed:
            for entry in entries:
                if free >= needed + _SLACK * self.max_bytes:
                    break
                self._remove(entry.name)
                free += entry.size
        return free

    def _entries(self) -> Iterator[_Entry]:
        for path in self.folder.glob("??/*"):
            with suppress(FileNotFoundError):  # Another process may be trimming too.
                stat = path.stat()
                yield _Entry(stat.st_mtime, stat.st_size, f"{path.parent.name}/{path.name}")

    def _write(self, key: str, data: bytes) -> None:
        with atomic_file(self.folder / _name(key)) as partial:
            partial.write_bytes(data)

    def _remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)


@dataclass
class S3Store(Store):
    """An S3 prefix, with `folder` in front of it. S3 records no reads, so there the oldest written go first."""

    url: str

    def __post_init__(self) -> None:
        self._bucket, _, prefix = self.url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        self._front = Store(self.folder, self.max_bytes)

    def __reduce__(self) -> tuple[Any, ...]:
        return S3Store, (self.folder, self.max_bytes, self.url)

    def get(self, key: str) -> bytes | None:
        if (data := self._front.get(key)) is None:
            with self._s3() as s3, suppress(s3.exceptions.NoSuchKey):
                data = s3.get_object(Bucket=self._bucket, Key=self._prefix + _name(key))["Body"].read()
                self._front.put(key, data)
        return data

    def trim(self) -> None:
        self._front.trim()
        super().trim()

    def _entries(self) -> Iterator[_Entry]:
        with self._s3() as s3:
            for page in s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=self._prefix):
                for item in page.get("Contents", ()):
                    yield _Entry(item["LastModified"].timestamp(), item["Size"], item["Key"].removeprefix(self._prefix))

    def _write(self, key: str, data: bytes) -> None:
        name = _name(key)
        with self._s3() as s3:
            s3.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=data)
        self._front.put(key, data)

    def _remove(self, name: str) -> None:
        with self._s3() as s3:
            s3.delete_object(Bucket=self._bucket, Key=self._prefix + name)
        super()._remove(name)

    @contextmanager
    def _s3(self) -> Iterator[Any]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield _client(os.getpid(), *sorted(item for item in os.environ.items() if item[0].startswith("AWS_")))
        except (BotoCoreError, ClientError) as error:
            raise TraplineError(
                f"The store {self.url} can't be used: {error}. Check TRAPLINE_STORE and the AWS_* variables."
            ) from error


@cache
def _client(*process_and_settings: object) -> Any:
    """One for each process, as a forked worker must not share its parent's connections."""
    import boto3

    return boto3.session.Session().client("s3")


def note_key(*parts: Any) -> str:
    return f"notes/{digest(*parts)}"


def _name(key: str) -> str:
    if _NOTE.fullmatch(key):
        return key
    name = key if _DIGEST.fullmatch(key) else digest(key)
    return f"{name[:2]}/{name}"


def open_store(max_gb: float) -> Store:
    """The folder or `s3://` prefix that `TRAPLINE_STORE` names; by default a folder in the current project."""
    place, max_bytes = os.environ.get("TRAPLINE_STORE") or ".trapline/store", int(max_gb * 1e9)
    if place.startswith("s3://"):
        return S3Store(Path(f".trapline/store-{digest(place)[:8]}").absolute(), max_bytes, place)
    if "://" in place:
        raise TraplineError(f"TRAPLINE_STORE can't be a {place.partition(':')[0]}:// address. Use a folder or s3://.")
    return Store(Path(place).absolute(), max_bytes)
