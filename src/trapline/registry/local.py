"""The project's own copy of its champion, so that predicting needs neither MLflow nor a network."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from trapline.files import atomic_folder, read_json, write_json

PRIVATE = ".trapline"
_RECORD = "champion.json"


@dataclass(frozen=True)
class LocalChampion:
    project: Path

    @property
    def folder(self) -> Path:
        """A bundle."""
        return self.project / PRIVATE / "champion"

    def record(self) -> dict[str, str] | None:
        """Its `model`, `version` and `identity`; None where there is no copy."""
        return read_json(self.folder / _RECORD) if (self.folder / _RECORD).is_file() else None

    @contextmanager
    def replacing(self, record: dict[str, str]) -> Iterator[Path]:
        """An empty folder to put the new champion's bundle in."""
        with atomic_folder(self.folder) as partial:
            yield partial
            write_json(partial / _RECORD, record)

    def remove(self) -> None:
        if self.folder.exists():
            shutil.rmtree(self.folder)
