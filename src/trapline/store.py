"""The store: features and checkpoints that outlive a stage. Deleting it costs only time."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from trapline.files import atomic_file


@dataclass
class Store:
    """Bytes by key, where a key names all that made them. The least recently used go first."""

    folder: Path
    max_bytes: int

    def get(self, key: str) -> bytes | None:
        path = self._path(key)
        try:
            os.utime(path)
            return path.read_bytes()
        except FileNotFoundError:
            return None

    def has(self, key: str) -> bool:
        return self._path(key).exists()

    def put(self, key: str, data: bytes) -> None:
        with atomic_file(self._path(key)) as partial:
            partial.write_bytes(data)

    def delete(self, key: str) -> None:
        self._path(key).unlink(missing_ok=True)

    def trim(self) -> None:
        """Bring the store under its cap."""
        entries = sorted(((path.stat(), path) for path in self.folder.glob("*/*")), key=lambda e: e[0].st_mtime)
        excess = sum(stat.st_size for stat, _ in entries) - self.max_bytes
        for stat, path in entries:
            if excess <= 0:
                break
            with suppress(FileNotFoundError):
                path.unlink()
            excess -= stat.st_size

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / key


def open_store(max_gb: float) -> Store:
    """The store that `TRAPLINE_STORE` names; by default the one in the current project."""
    return Store(Path(os.environ.get("TRAPLINE_STORE", ".trapline/store")).absolute(), int(max_gb * 1e9))
