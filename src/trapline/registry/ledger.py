"""The record of every change of champion, which also decides between two changes made at once.

An alias has no compare-and-swap, but a run's parameter can be written only once. So change number N is the parameter
N of one run, the ledger: whoever writes it has made the change, and the alias follows. There is no lock to expire.
Each alias numbers its own changes.
"""

import json
import uuid
from dataclasses import asdict, dataclass, field
from datetime import datetime, timezone
from typing import Literal

from mlflow.exceptions import MlflowException

from trapline.registry.connection import ignoring
from trapline.registry.versions import RegisteredModel, Version

LEDGER_TAG = "trapline.ledger"
_APPLIED = "applied."

Action = Literal["gate", "hand", "rollback"]


@dataclass(frozen=True)
class Change:
    action: Action
    version: str
    marks: list[str]
    previous: str | None
    previous_marks: list[str]
    reasons: list[str]
    time: str = field(default_factory=lambda: datetime.now(timezone.utc).isoformat(timespec="seconds"))
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Ledger:
    """The changes up to now, and the champion that they leave."""

    model: RegisteredModel
    run_id: str
    changes: list[Change]
    champion: Version | None

    @classmethod
    def read(cls, model: RegisteredModel) -> "Ledger":
        """Also completes a change whose maker stopped before moving the alias."""
        run_id = _ledger_run(model)
        while True:
            changes, applied = _changes(model, run_id)
            if not applied:
                _apply(model, run_id, changes)
            champion = model.aliased()
            if len(_changes(model, run_id)[0]) == len(changes):
                return cls(model, run_id, changes, champion)

    def crown(self, version: Version, action: Action, reasons: list[str]) -> bool:
        """Make `version` the champion. False, with nothing changed, if another change came since this was read."""
        previous, previous_marks = (self.champion.number, self.champion.marks) if self.champion else (None, [])
        change = Change(action, version.number, version.marks, previous, previous_marks, [" ".join(reasons)[:2000]])
        number, text = len(self.changes), json.dumps(asdict(change), ensure_ascii=False)
        try:
            self.model.connection.client.log_param(self.run_id, _key(self.model, number), text)
        except MlflowException:
            if not (winner := _changes(self.model, self.run_id)[0][number:]):
                raise
            if winner[0].id != change.id:
                return False
        _apply(self.model, self.run_id, [*self.changes, change])
        return True

    def deposed(self, version: Version) -> Change | None:
        """The change by which a person took this model out of service, unless one has put it back since."""
        for change in reversed(self.changes):
            if change.action != "gate" and set(version.marks) & set(change.previous_marks):
                return change
            if set(version.marks) & set(change.marks):
                return None
        return None

    def predecessor(self) -> Version | None:
        """The last champion before this one that was not itself rolled back."""
        passed_over = {self.champion.number if self.champion else None, None}
        for change in reversed(self.changes):
            if change.action == "rollback":
                passed_over.add(change.previous)
            for number in (change.version, change.previous):
                if number not in passed_over and (version := self.model.version(str(number))):
                    return version
        return None


def new_ledger(model: RegisteredModel) -> str:
    client = model.connection.client
    run_id = client.create_run(_experiment(model), run_name="champions").info.run_id
    client.set_terminated(run_id)
    return str(run_id)


def _experiment(model: RegisteredModel) -> str:
    return model.connection.experiment(f"{model.name} promotions")


def _ledger_run(model: RegisteredModel) -> str:
    client = model.connection.client
    if run_id := model.required().tags.get(LEDGER_TAG):
        with ignoring("RESOURCE_DOES_NOT_EXIST"):
            if client.get_run(run_id).info.lifecycle_stage != "active":
                _experiment(model)
                client.restore_run(run_id)
            return str(run_id)
    run_id = new_ledger(model)
    client.set_registered_model_tag(model.name, LEDGER_TAG, run_id)
    return run_id


def _changes(model: RegisteredModel, run_id: str) -> tuple[list[Change], bool]:
    """In order, and whether the alias has followed the last of them."""
    data = model.connection.client.get_run(run_id).data
    own = sorted((key, text) for key, text in data.params.items() if key.rpartition(".")[0] == model.alias)
    changes = [Change(**json.loads(text)) for _, text in own]
    return changes, not changes or f"{_APPLIED}{_key(model, len(changes) - 1)}" in data.tags


def _apply(model: RegisteredModel, run_id: str, changes: list[Change]) -> None:
    """Bring the alias and the versions' verdicts in line. A slow writer may undo a later change, so it redoes those."""
    client, number = model.connection.client, len(changes) - 1
    while number < len(changes):
        change = changes[number]
        if version := model.version(change.version):
            client.set_registered_model_alias(model.name, model.alias, version.number)
            model.record_verdict(version, "promoted", change.reasons)
        if change.action == "rollback" and (deposed := model.version(str(change.previous))):
            model.record_verdict(deposed, "rolled back", change.reasons)
        client.set_tag(run_id, f"{_APPLIED}{_key(model, number)}", "true")
        changes, number = _changes(model, run_id)[0], number + 1


def _key(model: RegisteredModel, number: int) -> str:
    return f"{model.alias}.{number + 1:06}"
