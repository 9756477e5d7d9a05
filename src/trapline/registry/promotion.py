"""Changing the champion: through the gate, by hand, or back again. The same on a workstation and a cluster."""

import getpass
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from trapline.errors import TraplineError
from trapline.registry.aliases import CHAMPION, title
from trapline.registry.gate import Finding
from trapline.registry.ledger import Action, Ledger
from trapline.registry.redaction import redact
from trapline.registry.versions import RegisteredModel, Version
from trapline.registry.webhook import notify

Judge = Callable[[Version | None], tuple[list[Finding], dict[str, Any] | None]]
"""From the champion of the moment to the gate's findings and figures."""
Verdict = Literal["promoted", "refused", "unchanged", "rolled back"]


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    reasons: list[str]
    model: str
    version: str
    """The version that the verdict is about."""
    previous: str | None
    champion: str | None
    """The version in service afterwards."""
    scores: dict[str, Any] | None = None
    alias: str = CHAMPION

    def __str__(self) -> str:
        holder = title(self.alias)
        standing = f"The {holder} is version {self.champion}." if self.champion else f"There is no {holder}."
        return "\n".join([f"{self.model} version {self.version}: {self.verdict}.", *self.reasons, standing])


def challenge(model: RegisteredModel, challenger: Version, judge: Judge) -> Outcome:
    """Promote the challenger if the gate lets it. If the champion changes meanwhile, it faces the new one."""
    while True:
        ledger = Ledger.read(model)
        champion = ledger.champion.number if ledger.champion else None
        if champion == challenger.number:
            return _unchanged(model, challenger)
        if change := ledger.deposed(challenger):
            how = "rolled back" if change.action == "rollback" else "replaced by hand"
            reason = f"This model was {how} on {change.time[:10]}, so only `trapline promote` can bring it back."
            findings, scores = [Finding(False, reason)], None
        else:
            findings, scores = judge(ledger.champion)
        if objections := [finding.reason for finding in findings if not finding.passed]:
            if len(Ledger.read(model).changes) == len(ledger.changes):
                outcome = _outcome(model, "refused", objections, challenger.number, champion, champion, scores)
                if challenger.has_verdict("refused", objections):  # A weekly run with nothing new is no news.
                    return outcome
                model.record_verdict(challenger, "refused", objections)
                return _told(outcome)
        elif ledger.crown(challenger, "gate", reasons := [finding.reason for finding in findings]):
            number = challenger.number
            return _told(_outcome(model, "promoted", reasons, number, champion, number, scores))


def promote_by_hand(model: RegisteredModel, number: str | None, reason: str | None) -> Outcome:
    """Past the gate, with a record of what that overrode. By default, the newest challenger."""
    ledger = Ledger.read(model)
    version = model.version(number) if number else next(iter(model.versions(challenger=model.alias)), None)
    if version is None:
        known = ", ".join(each.number for each in model.versions()[:10]) or "none yet"
        raise TraplineError(f"'{model.name}' has no version {number or 'to promote'}. Its newest are: {known}.")
    if ledger.champion and ledger.champion.number == version.number:
        return _unchanged(model, version)
    reasons = _by_hand("Promoted", reason)
    if version.tags.get("verdict") in ("refused", "rolled back"):
        reasons.append(f"It had been {version.tags['verdict']}: {version.tags.get('reasons', '')}")
    else:
        reasons += [f"Its {stage} failed." for stage in ("audit", "export") if version.tags.get(stage) == "failed"]
    _crown_or_stop(ledger, version, "hand", reasons)
    previous = ledger.champion.number if ledger.champion else None
    return _told(_outcome(model, "promoted", reasons, version.number, previous, version.number))


def roll_back(model: RegisteredModel, reason: str | None) -> Outcome:
    ledger = Ledger.read(model)
    if ledger.champion is None or (earlier := ledger.predecessor()) is None:
        raise TraplineError(
            f"'{model.name}' has no earlier {title(model.alias)} to go back to. "
            "Choose a version with `trapline promote VERSION`."
        )
    deposed = ledger.champion.number
    reasons = _by_hand(f"Version {deposed} was rolled back to version {earlier.number}", reason)
    _crown_or_stop(ledger, earlier, "rollback", reasons)
    return _told(_outcome(model, "rolled back", reasons, deposed, deposed, earlier.number))


def _crown_or_stop(ledger: Ledger, version: Version, action: Action, reasons: list[str]) -> None:
    ledger.model.require_files(version)
    if not ledger.crown(version, action, reasons):
        raise TraplineError(
            f"The {title(ledger.model.alias)} of '{version.model}' was changed by someone else just now, so nothing "
            "was done. Look at it with `trapline ui`, and repeat the command if you still mean it."
        )


def _by_hand(what: str, reason: str | None) -> list[str]:
    try:
        person = getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        person = "an unnamed user"
    return [f"{what} by hand, by {person}.", *([redact(reason)] if reason else [])]


def _unchanged(model: RegisteredModel, version: Version) -> Outcome:
    number = version.number
    return _outcome(model, "unchanged", [f"It is the {title(model.alias)} already."], number, number, number)


def _outcome(
    model: RegisteredModel,
    verdict: Verdict,
    reasons: list[str],
    version: str,
    previous: str | None,
    champion: str | None,
    scores: dict[str, Any] | None = None,
) -> Outcome:
    return Outcome(verdict, reasons, model.name, version, previous, champion, scores, model.alias)


def _told(outcome: Outcome) -> Outcome:
    details = {"champion": outcome.champion, "alias": outcome.alias}
    notify(outcome.verdict, outcome.model, outcome.version, outcome.reasons, **details)
    return outcome
