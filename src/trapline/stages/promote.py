"""The promote stage."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from trapline.data.catalog import Catalog
from trapline.data.params import IngestParams
from trapline.errors import TraplineError
from trapline.files import read_json, write_json
from trapline.models.manifest import Manifest
from trapline.progress import say
from trapline.registry.bundle import bundle_parts, export_result
from trapline.registry.gate import Finding, check_stage
from trapline.registry.params import PromoteParams
from trapline.stages.graph import ArmFolders
from trapline.store import Store


def promote(
    params: PromoteParams,
    active: list[str],
    ingest: IngestParams,
    catalog: Path,
    splits: Path,
    arms: dict[str, ArmFolders],
    registration: Path,
    store: Store,
    out: Path,
) -> None:
    """Let the first arm challenge the champion. A refusal is a result, not an error."""
    registered, arm = read_json(registration / "registration.json"), arms[active[0]]
    if not params.enabled:
        reasons = ["Promotion is off for this run, by --quick or promote.enabled."]
        skipped = {"verdict": "skipped", "reasons": reasons, **{key: registered[key] for key in ("model", "version")}}
        write_json(out / "promotion.json", skipped | dict.fromkeys(("previous", "champion", "scores")))
        return

    # These import MLflow, which a skipped promotion can do without.
    from trapline.registry.connection import connect
    from trapline.registry.contest import Contest, Entrant
    from trapline.registry.downloads import keep_champion
    from trapline.registry.promotion import challenge
    from trapline.registry.versions import RegisteredModel, Version

    entrant = Entrant(Manifest.load(arm.model), pd.read_parquet(arm.evaluation / "detections.parquet"))
    results = {"audit": read_json(arm.audit / "audit.json"), "export": export_result(arm.export)}
    exported = results["export"]["status"] == "passed"
    contest = Contest(params, Catalog.load(splits), catalog, ingest.rename, entrant, store, exported)
    checks = [check_stage(stage, result["status"], result["reasons"]) for stage, result in results.items()]

    def judge(champion: Version | None) -> tuple[list[Finding], dict[str, Any] | None]:
        findings, scores = contest.hold(model, champion)
        return findings + checks, scores

    with connect(Path.cwd()) as connection:
        model = RegisteredModel(connection, registered["model"])
        challenger = model.version(registered["version"])
        if challenger is None or challenger.tags.get("weights") != entrant.manifest.weights_hash:
            raise TraplineError(
                f"{connection.location} does not hold the model that {registration} names. "
                "Register it again: `dvc repro --force --single-item register`."
            )
        outcome = challenge(model, challenger, judge)
        keep_champion(model, {challenger.number: bundle_parts(arm.model, arm.export)})
    say(str(outcome))
    write_json(out / "promotion.json", asdict(outcome))
