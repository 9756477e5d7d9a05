"""The promote stage."""

from dataclasses import asdict
from pathlib import Path

from trapline.data.catalog import Catalog
from trapline.data.params import IngestParams
from trapline.files import read_json, write_json
from trapline.progress import say
from trapline.registry.aliases import CHAMPION, EDGE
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
    """Let the arms that `register` named challenge for their aliases. A refusal is a result, not an error."""
    registered, outcomes = read_json(registration / "registration.json"), {}
    for arm in active:
        if not (alias := registered["challengers"].get(arm)):
            continue
        subject = {"model": registered["model"], "version": registered["versions"][arm], "alias": alias}
        if params.enabled:
            from trapline.registry.challenger import Challenger  # It imports MLflow, which a skipped one does without.

            folders = arms[arm].model, arms[arm].evaluation, arms[arm].audit, arms[arm].export
            challenger = Challenger(subject["model"], subject["version"], alias, *folders)
            outcome = challenger.put_forward(params, Catalog.load(splits), catalog, ingest.rename, store)
            say(str(outcome))
            outcomes[alias] = asdict(outcome)
        else:
            reasons = ["Promotion is off for this run, by --quick or promote.enabled."]
            nothing = dict.fromkeys(("previous", "champion", "scores"))
            outcomes[alias] = {"verdict": "skipped", "reasons": reasons} | subject | nothing
    write_json(out / "promotion.json", outcomes[CHAMPION] | {EDGE: outcomes.get(EDGE)})
