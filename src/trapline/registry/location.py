"""Where a project's MLflow is, and what can be learnt of it without importing MLflow."""

import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from trapline.files import digest, read_json
from trapline.registry.aliases import EDGE
from trapline.registry.local import LocalChampion
from trapline.registry.redaction import without_login

_ARTIFACTS = "mlruns"
_COLUMNS_WITH_PATHS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


@dataclass(frozen=True)
class Location:
    project: Path
    server: str
    """`MLFLOW_TRACKING_URI`; empty for the project's own `mlflow.db`."""

    @classmethod
    def of(cls, project: Path) -> "Location":
        project, uri = project.resolve(), os.environ.get("MLFLOW_TRACKING_URI", "").strip().rstrip("/")
        is_own = (
            uri.startswith("sqlite:///") and Path(uri.removeprefix("sqlite:///")).resolve() == project / "mlflow.db"
        )
        return cls(project, "" if is_own else uri)

    def __str__(self) -> str:
        return without_login(self.server) or str(self.database)

    @property
    def database(self) -> Path:
        return self.project / "mlflow.db"

    @property
    def exists(self) -> bool:
        return bool(self.server) or self.database.is_file()

    @property
    def fingerprint(self) -> str:
        """Tells one registry from another without giving its address away. A project's own moves with it."""
        return digest(str(self))[:12] if self.server else "mlflow.db"

    @property
    def keeps_champion(self) -> bool:
        """A pod has no project folder to keep a copy in."""
        return not self.server or (self.project / "params.yaml").is_file()

    def artifacts(self, experiment: str) -> str | None:
        """Where a new experiment's files go. None leaves it to the server."""
        return None if self.server else (self.project / _ARTIFACTS / experiment).as_uri()

    def follow_move(self) -> None:
        """MLflow records absolute paths. Point them here, if the project folder was moved or copied."""
        here = f"{(self.project / _ARTIFACTS).as_uri()}/"
        with closing(sqlite3.connect(self.database, timeout=30)) as database, database:
            rows = database.execute("SELECT artifact_location FROM experiments WHERE artifact_location LIKE 'file:%'")
            folders = {f"{location.rpartition('/')[0]}/" for (location,) in rows}
            for old in (folder for folder in folders - {here} if folder.endswith(f"/{_ARTIFACTS}/")):
                for table, column in _COLUMNS_WITH_PATHS:
                    database.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old)) = :old",
                        {"old": old, "new": here},
                    )

    def holds(self, model: str, version: str) -> bool:
        """Whether the project's own database, and the files beside it, still have that version."""
        if not (self.database.is_file() and (self.project / _ARTIFACTS / model).is_dir()):
            return False
        try:
            self.follow_move()
            with closing(sqlite3.connect(self.database, timeout=30)) as database:
                query = "SELECT 1 FROM model_versions WHERE name = ? AND version = ? AND current_stage NOT LIKE 'Del%'"
                return database.execute(query, (model, int(version))).fetchone() is not None
        except sqlite3.Error:
            return False


def must_register_again(project: Path, registration: Path, promotion: Path) -> bool:
    """Whether the outputs of `register` and `promote` have stopped being true, which DVC can't see."""
    if not (registration / "registration.json").is_file():
        return False
    location, registered = Location.of(project), read_json(registration / "registration.json")
    # On a server, anyone may have changed the champion since.
    if location.server or registered["registry"] != location.fingerprint:
        return True
    if not all(location.holds(registered["model"], registered["versions"][arm]) for arm in registered["challengers"]):
        return True
    if not (promotion / "promotion.json").is_file():
        return False
    verdicts = read_json(promotion / "promotion.json")
    return any(
        outcome["champion"] not in (None, (LocalChampion(project, outcome["alias"]).record() or {}).get("version"))
        for outcome in filter(None, (verdicts, verdicts[EDGE]))
    )
