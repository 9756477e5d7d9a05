"""Taking one arm's outputs before the gate of its alias."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from trapline.data.catalog import Catalog
from trapline.errors import TraplineError
from trapline.files import read_json
from trapline.inference.detector import Detector
from trapline.models.manifest import Manifest
from trapline.registry.aliases import EDGE
from trapline.registry.bundle import bundle_parts, export_result, shipped
from trapline.registry.connection import connect
from trapline.registry.contest import Contest, Entrant, ground
from trapline.registry.downloads import keep_champion
from trapline.registry.gate import Finding, check_stage
from trapline.registry.params import PromoteParams
from trapline.registry.promotion import Outcome, challenge
from trapline.registry.versions import RegisteredModel, Version
from trapline.store import Store


@dataclass(frozen=True)
class Challenger:
    name: str
    number: str
    alias: str
    model: Path
    evaluation: Path
    audit: Path
    export: Path

    def put_forward(
        self, params: PromoteParams, splits: Catalog, catalog: Path, rename: Mapping[str, str], store: Store
    ) -> Outcome:
        results = {"audit": read_json(self.audit / "audit.json"), "export": export_result(self.export)}
        exported = results["export"]["status"] == "passed"
        checks = [check_stage(stage, result["status"], result["reasons"]) for stage, result in results.items()]

        def judge(champion: Version | None) -> tuple[list[Finding], dict[str, Any] | None]:
            if self.alias == EDGE and not exported:
                return [Finding(False, "It has no export that passed, which is what a device runs."), *checks], None
            entrant = self._entrant(splits, catalog)
            contest = Contest(params, splits, catalog, rename, entrant, store, exported, self.alias)
            findings, scores = contest.hold(registered, champion)
            return findings + checks, scores

        with connect(Path.cwd()) as connection:
            registered = RegisteredModel(connection, self.name, self.alias)
            version = registered.version(self.number)
            if version is None or version.tags.get("weights") != Manifest.load(self.model).weights_hash:
                raise TraplineError(
                    f"{connection.location} does not hold {self.model} as {self.name} version {self.number}. "
                    "Register it again: `dvc repro --force --single-item register`."
                )
            outcome = challenge(registered, version, judge)
            keep_champion(registered, {version.number: bundle_parts(self.model, self.export)})
        return outcome

    def _entrant(self, splits: Catalog, catalog: Path) -> Entrant:
        if self.alias != EDGE:
            return Entrant(Manifest.load(self.model), pd.read_parquet(self.evaluation / "detections.parquet"))
        detector = Detector.load(self.export / shipped(bundle_parts(self.model, self.export)))
        return Entrant.of(detector, catalog, ground(splits, detector.manifest)[1].images, "export that ships")
