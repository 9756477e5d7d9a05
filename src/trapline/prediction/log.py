"""The detection log: a line of JSON for each file. It is the only record of what was done, so the two can't differ."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from trapline.errors import TraplineError
from trapline.files import atomic_file
from trapline.prediction.durable import sync
from trapline.progress import say

Stamp = tuple[int, int]
Entry = dict[str, Any]
_START = b'{"file": "'


class Log:
    """Opening it takes out what a power cut tore, whose files are then looked at again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._versions: dict[str, dict[str | None, Stamp]] = {}
        """For each name, the stamp of every content that was logged under it. None is one that couldn't be read."""
        path.open("ab").close()
        torn = whole = last_whole_ends = 0
        for number, line in enumerate(self._lines(), 1):
            if _is_torn(line):
                torn += len(line)
                continue
            whole += len(line)
            last_whole_ends = whole + torn
            try:
                self._note(json.loads(line))
            except (KeyError, TypeError, ValueError) as error:
                raise TraplineError(
                    f"Line {number} of {path} is not from `trapline predict --watch`. The file is left as it is: "
                    "name another log, or take that line out."
                ) from error
        if torn:
            self._mend(whole, only_the_end=last_whole_ends == whole)
        sync(path, path.parent)

    def has_stamp(self, file: str, stamp: Stamp) -> bool:
        return any(content and stamp == known for content, known in self._versions.get(file, {}).items())

    def has_name(self, file: str) -> bool:
        return file in self._versions

    def has_content(self, file: str, fingerprint: str | None, stamp: Stamp) -> bool:
        """A file that was only touched or copied again is known from now on by its new stamp."""
        if known := fingerprint in self._versions.get(file, {}):
            self._versions[file][fingerprint] = stamp
        return known

    def append(self, entries: Sequence[Entry]) -> None:
        """They are on the disk when this returns."""
        with self.path.open("ab") as stream:
            stream.write("".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries).encode())
            stream.flush()
            os.fsync(stream.fileno())
        for entry in entries:
            self._note(entry)

    def _note(self, entry: Entry) -> None:
        self._versions.setdefault(entry["file"], {})[entry["fingerprint"]] = entry["bytes"], entry["mtime_ns"]

    def _lines(self) -> Iterator[bytes]:
        with self.path.open("rb") as stream:
            yield from stream

    def _mend(self, whole_bytes: int, only_the_end: bool) -> None:
        say(f"{self.path} was cut off in the middle of a line. That file will be looked at again.")
        if only_the_end:
            os.truncate(self.path, whole_bytes)
            return
        with atomic_file(self.path) as partial:
            with partial.open("wb") as stream:
                stream.writelines(line for line in self._lines() if not _is_torn(line))
            sync(partial)


def _is_torn(line: bytes) -> bool:
    """One of ours that stops short, or has the zeros of a block that never reached the disk."""
    start = line.partition(b"\0")[0][: len(_START)]
    return _START.startswith(start) and (b"\0" in line or not line.endswith(b"\n"))
