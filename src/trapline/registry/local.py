"""The project's own copy of each alias's champion, so that predicting needs neither MLflow nor a network."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from trapline.errors import TraplineError
from trapline.files import atomic_folder, read_json, write_json
from trapline.registry.aliases import ALIASES, CHAMPION

PRIVATE = ".trapline"
_RECORD = "version.json"


def version_record(bundle: Path) -> dict[str, str] | None:
    """The `model`, `version`, `identity` and `weights` of a project's copy, wherever it has been copied on to."""
    if not (path := bundle / _RECORD).is_file():
        return None
    if not isinstance(record := read_json(path), dict) or not {"model", "version", "weights"} <= record.keys():
        raise TraplineError(f"{path} names no model version. Copy {bundle} again.")
    return record


@dataclass(frozen=True)
class LocalChampion:
    project: Path
    alias: str = CHAMPION

    @property
    def folder(self) -> Path:
        """A bundle."""
        return self.project / PRIVATE / self.alias

    def record(self) -> dict[str, str] | None:
        """None where there is no copy."""
        return version_record(self.folder)

    @contextmanager
    def replacing(self, record: dict[str, str]) -> Iterator[Path]:
        """An empty folder to put the new champion's bundle in."""
        with atomic_folder(self.folder) as partial:
            yield partial
            write_json(partial / _RECORD, record)

    def remove(self) -> None:
        """With the copies of the other aliases, which are versions of the same registered model."""
        for alias in ALIASES:
            if (folder := LocalChampion(self.project, alias).folder).exists():
                shutil.rmtree(folder)
