"""Opening MLflow, so that whatever goes wrong there is one clear message with no secret in it."""

import logging
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.utils.file_utils import path_to_local_sqlite_uri
from requests import RequestException
from sqlalchemy.exc import SQLAlchemyError

from trapline.errors import TraplineError, describe, is_full_disk
from trapline.files import atomic_file
from trapline.registry.local import PRIVATE
from trapline.registry.location import Location
from trapline.registry.redaction import redact

_QUIET = {"MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true", "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false"}
_PATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "4"}
"""About half a minute of trying, where MLflow's default is four minutes."""
_HASTY = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}


@dataclass(frozen=True)
class Connection:
    location: Location
    client: MlflowClient

    def experiment(self, name: str) -> str:
        """Its id. One that is missing is created, and one in the bin is restored."""
        if (experiment := self.client.get_experiment_by_name(name)) is None:
            with ignoring("RESOURCE_ALREADY_EXISTS"):
                return str(self.client.create_experiment(name, self.location.artifacts(name)))
            return self.experiment(name)
        if experiment.lifecycle_stage != "active":
            self.client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)


@contextmanager
def connect(project: Path, patient: bool = True) -> Iterator[Connection]:
    """The project's MLflow. Only a `patient` connection waits for a server to come back."""
    logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # It logs a traceback of what it then raises.
    location = Location.of(project)
    settings = _QUIET | ({k: os.environ.get(k, v) for k, v in _PATIENT.items()} if patient else _HASTY)
    try:
        with _environment(settings):
            if not location.server:
                _prepare_database(location)
            uri = tracking_uri(location)
            yield Connection(location, MlflowClient(uri, uri))
    except (MlflowException, RequestException, SQLAlchemyError, sqlite3.Error) as error:
        # The original error is dropped: it may quote a URL with its password.
        raise TraplineError(_explain(error, location)) from None


def open_existing(project: Path) -> Location:
    """For a command that has nothing to do where nothing was ever registered."""
    if not (location := Location.of(project)).exists:
        raise TraplineError(
            f"{location.project} has no mlflow.db. Go to a folder where `trapline run` has finished, or name a "
            "server in MLFLOW_TRACKING_URI."
        )
    return location


def tracking_uri(location: Location) -> str:
    return location.server or str(path_to_local_sqlite_uri(location.database))


@contextmanager
def ignoring(error_code: str) -> Iterator[None]:
    """Pass over one answer of MLflow's, and no other: an outage must never look like "there is none"."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != error_code:
            raise


def _prepare_database(location: Location) -> None:
    """MLflow's migrations take seconds and can't be resumed, so a new database is put in place whole."""
    if not location.database.exists():
        (location.project / PRIVATE).mkdir(exist_ok=True)
        with FileLock(location.project / PRIVATE / "mlflow.lock"), _scratch() as scratch:
            if not location.database.exists():
                uri = path_to_local_sqlite_uri(scratch / "mlflow.db")
                MlflowClient(uri, uri).search_experiments()
                with atomic_file(location.database) as partial:
                    shutil.copyfile(scratch / "mlflow.db", partial)
    location.follow_move()


@contextmanager
def _scratch() -> Iterator[Path]:
    # MLflow never closes a database, and Windows can't delete an open file.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    """MLflow takes these settings from the environment alone, at each request."""
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            os.environ.pop(name, None)
        os.environ.update(before)


def _explain(error: Exception, location: Location) -> str:
    cause = redact(" ".join(str(error).split()))
    if is_full_disk(error) and not location.server:
        return f"{location}: {describe(error)}"
    if not location.server:
        return f"{location} can't be used: {cause[:300]}. If it is damaged, move it away and repeat `trapline run`."
    if "Invalid Host header" in cause:
        return f"MLflow at {location} doesn't answer to that host name. Add it to the server's --allowed-hosts."
    code = getattr(error, "error_code", "")
    if code == "UNAUTHENTICATED":
        return f"MLflow at {location} refused this login. Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD."
    if code == "PERMISSION_DENIED":
        return (
            f"MLflow at {location} has no such model, or this account may not use it. Check the name, and ask for "
            "permission to the model and its experiments."
        )
    if "Max retries exceeded" in cause or "timed out" in cause:
        return f"MLflow at {location} can't be reached. Check MLFLOW_TRACKING_URI and the server, then try again."
    return f"MLflow at {location} can't be used: {cause[:300]}. Check MLFLOW_TRACKING_URI and the server."
