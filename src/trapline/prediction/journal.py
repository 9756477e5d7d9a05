"""The journal beside the outputs: what the model saw in each file, and which files each output describes."""

import json
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from trapline.errors import TraplineError

JOURNAL = ".trapline-predict.sqlite"
_TABLES = """
CREATE TABLE IF NOT EXISTS seen (key TEXT PRIMARY KEY, facts TEXT, boxes BLOB);
CREATE TABLE IF NOT EXISTS outputs (name TEXT, signature TEXT, files TEXT, PRIMARY KEY (name, signature));
"""
_SECONDS_AT_RISK = 1.0


class Journal:
    """Safe across threads. Writes are gathered into short transactions, so that two runs can share a folder."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self._lock = connection, threading.RLock()
        self._pending: list[tuple[str, str, bytes]] = []
        self._flushed = time.monotonic()

    def facts(self, key: str) -> dict[str, Any] | None:
        facts = self._one("SELECT facts FROM seen WHERE key = ?", key)
        return facts and json.loads(facts)

    def boxes(self, key: str) -> bytes:
        return self._one("SELECT boxes FROM seen WHERE key = ?", key)

    def add(self, key: str, facts: Mapping[str, Any], boxes: bytes) -> None:
        with self._lock:
            self._pending.append((key, json.dumps(facts), boxes))
            if time.monotonic() - self._flushed > _SECONDS_AT_RISK:
                self.flush()

    def flush(self) -> None:
        with self._lock, self._connection:
            self._connection.executemany("INSERT OR REPLACE INTO seen VALUES (?, ?, ?)", self._pending)
            self._pending, self._flushed = [], time.monotonic()

    def described_by(self, name: str, signature: str) -> dict[str, str] | None:
        """The fingerprint of each file that an output describes; None if trapline didn't write it so."""
        files = self._one("SELECT files FROM outputs WHERE name = ? AND signature = ?", name, signature)
        return files and json.loads(files)

    def record_output(self, name: str, signature: str, fingerprints: Mapping[str, str]) -> None:
        with self._lock, self._connection:
            row = name, signature, json.dumps(fingerprints)
            self._connection.execute("INSERT OR REPLACE INTO outputs VALUES (?, ?, ?)", row)

    def _one(self, query: str, *values: str) -> Any:
        with self._lock:
            rows = self._connection.execute(query, values).fetchall()
        return rows[0][0] if rows else None


@contextmanager
def scratch_journal() -> Iterator[Journal]:
    """One in memory, for results that are kept elsewhere."""
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as connection:
        connection.executescript(_TABLES)
        yield Journal(connection)


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    path = folder / JOURNAL
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60, check_same_thread=False)) as connection:
            connection.executescript(_TABLES)
            yield Journal(connection)
    except sqlite3.OperationalError as error:
        raise TraplineError(
            f"{path} can't be written: {error}. Free some space, or put the output in a folder that you may write to. "
            "The same command then goes on from here."
        ) from error
    except sqlite3.DatabaseError as error:
        raise TraplineError(f"{path} is damaged: {error}. Delete it, and name a new output.") from error
