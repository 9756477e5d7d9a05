"""A registered model and its versions."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mlflow.artifacts import download_artifacts

from trapline.errors import TraplineError
from trapline.models.manifest import MANIFEST
from trapline.registry.aliases import ALIASES, CHAMPION
from trapline.registry.bundle import TRAINED
from trapline.registry.connection import Connection, ignoring
from trapline.registry.pyfunc import write_flavor
from trapline.registry.runs import Run

_PREFIX = "trapline."
_FLAVOR_FILE = "MLmodel"


@dataclass(frozen=True)
class Version:
    model: str
    number: str
    run_id: str
    artifact: str
    """The folder of its bundle among the artifacts of that run."""
    tags: dict[str, str]
    """trapline's own, without their prefix."""

    @classmethod
    def of(cls, entity: Any) -> "Version":
        tags = {key.removeprefix(_PREFIX): value for key, value in entity.tags.items() if key.startswith(_PREFIX)}
        return cls(entity.name, str(entity.version), entity.run_id, entity.source.rpartition("/")[2], tags)

    def __str__(self) -> str:
        return f"{self.model} version {self.number}"

    @property
    def marks(self) -> list[str]:
        """What the same model is known by when it is registered or trained a second time."""
        return [self.tags[key] for key in ("weights", "training") if key in self.tags]

    def has_verdict(self, verdict: str, reasons: list[str]) -> bool:
        return _verdict_tags(verdict, reasons).items() <= self.tags.items()

    @property
    def rename(self) -> dict[str, str]:
        """`ingest.rename` as it was in training."""
        return dict(json.loads(self.tags.get("rename", "{}")))


@dataclass(frozen=True)
class RegisteredModel:
    connection: Connection
    name: str
    alias: str = CHAMPION
    """The one whose champion, ledger and local copy are meant."""

    def for_alias(self, alias: str | None) -> "RegisteredModel":
        if alias not in (None, *ALIASES):
            raise TraplineError(f"There is no alias '{alias}'. Give one of {', '.join(ALIASES)}.")
        return replace(self, alias=alias or CHAMPION)

    def entity(self) -> Any | None:
        with ignoring("RESOURCE_DOES_NOT_EXIST"):
            return self.connection.client.get_registered_model(self.name)
        return None

    def required(self) -> Any:
        if (entity := self.entity()) is None:
            raise TraplineError(
                f"{self.connection.location} has no model '{self.name}'. Check the name and MLFLOW_TRACKING_URI, or "
                "register one with `trapline run`."
            )
        return entity

    def aliased(self, alias: str | None = None) -> Version | None:
        """None only on the registry's own word that the alias is not set."""
        number = self.required().aliases.get(alias or self.alias)
        return None if number is None else self.version(str(number))

    def version(self, number: str) -> Version | None:
        with ignoring("RESOURCE_DOES_NOT_EXIST"):
            return Version.of(self.connection.client.get_model_version(self.name, number))
        return None

    def versions(self, **tags: str) -> list[Version]:
        """The newest first."""
        query = " AND ".join([f"name = '{self.name}'", *(f"tags.`{_PREFIX}{k}` = '{v}'" for k, v in tags.items())])
        found = map(Version.of, self.connection.client.search_model_versions(query))
        return sorted(found, key=lambda version: -int(version.number))

    def register(self, run: Run, parts: Mapping[str, Path], tags: dict[str, str]) -> Version:
        """The version with this `identity` tag, which is created if there is none."""
        client = self.connection.client
        for version in reversed(self.versions(identity=tags["identity"])):
            with ignoring("RESOURCE_DOES_NOT_EXIST"):
                self._upload(Run(client, version.run_id), version.artifact, parts)
                self.tag(version, {key: value for key, value in tags.items() if key not in version.tags})
                return version
        # One run can give two models, as training on a GPU does not repeat exactly.
        artifact = f"bundle-{tags['identity'][:8]}"
        self._upload(run, artifact, parts)
        source = f"{client.get_run(run.id).info.artifact_uri}/{artifact}"
        prefixed = {f"{_PREFIX}{key}": value for key, value in tags.items()}
        return Version.of(client.create_model_version(self.name, source, run.id, prefixed))

    def tag(self, version: Version, tags: Mapping[str, str]) -> None:
        for key, value in tags.items():
            self.connection.client.set_model_version_tag(self.name, version.number, f"{_PREFIX}{key}", value)

    def record_verdict(self, version: Version, verdict: str, reasons: list[str]) -> None:
        self.tag(version, tags := _verdict_tags(verdict, reasons))
        description = f"{verdict.capitalize()}. {tags['reasons']}"
        self.connection.client.update_model_version(self.name, version.number, description)

    def require_files(self, version: Version) -> None:
        if not self._has(version.run_id, f"{version.artifact}/{TRAINED}", MANIFEST):
            raise TraplineError(
                f"The files of {version} are gone from {self.connection.location}. Restore its artifacts, or choose "
                "another version with `trapline promote VERSION`."
            )

    def parts(self, version: Version) -> list[str]:
        """The folders of its bundle."""
        listed = self.connection.client.list_artifacts(version.run_id, version.artifact)
        return [each.path.rpartition("/")[2] for each in listed if each.is_dir]

    def download(self, version: Version, out: Path, only: str = "") -> None:
        """Put the version's bundle, or one part of it, in the empty folder `out`."""
        self.require_files(version)
        with tempfile.TemporaryDirectory(dir=out) as scratch:
            path = "/".join(filter(None, (version.artifact, only)))
            uri = self.connection.client.tracking_uri
            download_artifacts(run_id=version.run_id, artifact_path=path, dst_path=scratch, tracking_uri=uri)
            for part in (Path(scratch) / version.artifact).iterdir():
                shutil.move(part, out / part.name)

    def _upload(self, run: Run, artifact: str, parts: Mapping[str, Path]) -> None:
        """`MLmodel` goes last, so that an upload that was cut short is not taken for a whole one."""
        if self._has(run.id, artifact, _FLAVOR_FILE):
            return
        for name, folder in parts.items():
            run.log_folder(folder, f"{artifact}/{name}")
        with tempfile.TemporaryDirectory() as scratch:
            write_flavor(Path(scratch))
            for path in sorted(Path(scratch).iterdir(), key=lambda path: path.name == _FLAVOR_FILE):
                run.log_file(path, artifact)

    def _has(self, run_id: str, folder: str, file: str) -> bool:
        return f"{folder}/{file}" in (each.path for each in self.connection.client.list_artifacts(run_id, folder))


def _verdict_tags(verdict: str, reasons: list[str]) -> dict[str, str]:
    return {"verdict": verdict, "reasons": " ".join(reasons)[:4000]}
