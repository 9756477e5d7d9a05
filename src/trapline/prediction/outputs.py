"""Putting an output in place, but never over one that describes other files or that someone has changed."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import permutations
from pathlib import Path

from trapline.data.decoding import UnreadableImageError
from trapline.errors import TraplineError
from trapline.files import atomic_file, atomic_folder, digest
from trapline.prediction.journal import JOURNAL, open_journal
from trapline.prediction.results import Results
from trapline.prediction.sources import Folder, Source, file_hash
from trapline.progress import progress

_FILE_BROWSER_NOTES = {".DS_Store", "Thumbs.db", "desktop.ini"}
_WAY_OUT = "It is left as it is: name another output, or move this one away."


@dataclass
class Output:
    path: Path
    writer: Callable[[Path, Results], None]
    is_folder: bool = False
    _checked: str | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        if self.path.parts[:1] == ("s3:",):
            raise TraplineError(f"{self.path}: outputs are written on this machine. Name a local path, then upload it.")
        self.target = self.path.expanduser().resolve()

    def check_replaceable(self, fingerprint: Callable[[str], str | None]) -> None:
        """Refuse unless every file that the present output describes is still there, unchanged."""
        path = self.target
        if path.exists() and not (path.is_dir() if self.is_folder else path.is_file()):
            raise TraplineError(f"{self.path} is not a {'folder' if self.is_folder else 'file'}. Name another output.")
        self._checked = _signature(path)
        if self._checked is None:
            return
        described = None
        if (path.parent / JOURNAL).exists():
            with open_journal(path.parent) as journal:
                described = journal.described_by(path.name, self._checked)
        if described is None:
            raise TraplineError(f"{self.path} exists, and something else wrote or changed it. {_WAY_OUT}")
        for file, was in progress(described.items(), f"Comparing with {path.name}", unit="file"):
            if fingerprint(file) != was:
                raise TraplineError(f"{self.path} describes other files: its {file} is gone or differs. {_WAY_OUT}")

    def write(self, results: Results) -> None:
        """It is recorded before it takes its place, so that a kill leaves no output that the journal doesn't know."""
        path, read = self.target, results.files.dropna(subset="key")  # A file that failed may be mended.
        fingerprints = read.set_index("file")["fingerprint"].to_dict()
        try:
            with (atomic_folder if self.is_folder else atomic_file)(path) as partial:
                self.writer(partial, results)
                if _signature(path) not in (None, self._checked):
                    raise TraplineError(f"{self.path} was changed while this ran. {_WAY_OUT}")
                with open_journal(path.parent) as journal:
                    journal.record_output(path.name, _signature(partial) or "", fingerprints)
        except (OSError, UnreadableImageError) as error:
            raise TraplineError(
                f"{self.path} can't be written: {error}. Put that right and run the same command, "
                "which reuses the results so far."
            ) from error


def check_outputs(outputs: list[Output], source: Source) -> None:
    """Make every refusal before the long work starts."""
    for one, other in permutations(outputs, 2):
        if one.target.is_relative_to(other.target):
            raise TraplineError(f"{one.path} is, or is inside, the output {other.path}. Give each its own place.")
    files = set(source.files)

    @cache
    def fingerprint(file: str) -> str | None:
        try:
            return source.fingerprint(file) if file in files else None
        except (OSError, UnreadableImageError):
            return None

    for output in outputs:
        if output.is_folder and isinstance(source, Folder):
            root = source.root.resolve()
            if root.is_relative_to(output.target) or output.target.is_relative_to(root):
                raise TraplineError(
                    f"{output.path} overlaps {source.root}, which is being read. Name a place outside it."
                )
        output.check_replaceable(fingerprint)


def _signature(path: Path) -> str | None:
    """Changes when a file, or anything in a folder, does. None where there is nothing to lose."""
    if path.is_file():
        return file_hash(path) if path.stat().st_size else None
    inside = (Path(top, name) for top, _, names in os.walk(path) for name in set(names) - _FILE_BROWSER_NOTES)
    stats = sorted((p.relative_to(path).as_posix(), p.lstat().st_size, p.lstat().st_mtime_ns) for p in inside)
    return digest(stats) if stats else None
