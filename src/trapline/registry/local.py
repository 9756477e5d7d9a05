"""The project's own copy of its champion, so that predicting needs neither MLflow nor a network."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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

    def record(self) -> dict[str, Any] | None:
        """Its `model`, `version` and `weights_hash`; None where there is no copy."""
        return read_json(self.folder / _RECORD) if (self.folder / _RECORD).is_file() else None

    def replace(self, bundle: Path, record: dict[str, Any]) -> None:
        with atomic_folder(self.folder) as partial:
            shutil.copytree(bundle, partial, dirs_exist_ok=True)
            write_json(partial / _RECORD, record)

    def remove(self) -> None:
        if self.folder.exists():
            shutil.rmtree(self.folder)
