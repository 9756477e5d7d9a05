"""`trapline.promote`."""

from pathlib import Path

from trapline.errors import TraplineError
from trapline.project.registered import project_model
from trapline.registry.downloads import keep_champion
from trapline.registry.promotion import Outcome, promote_by_hand


def promote(
    version: int | str | None = None,
    reason: str | None = None,
    name: str | None = None,
    project: str | Path = ".",
    alias: str | None = None,
) -> Outcome:
    """Make a version the champion without asking the gate; by default the newest challenger. It is recorded.

    With no `alias`, a version takes the one that it challenged for, so that an edge model never displaces the champion.
    """
    number = None if version is None else str(version).strip().lower().removeprefix("v")
    if number is not None and not (number.isascii() and number.isdigit() and len(number) < 10):
        raise TraplineError(f"'{version}' is not a version. Give its number, as in `trapline promote 3`.")
    with project_model(Path(project), name) as model:
        number = number and str(int(number))
        chosen = model.version(number) if number else None
        model = model.for_alias(alias or (chosen.tags.get("challenger") if chosen else None))
        outcome = promote_by_hand(model, number, reason)
        keep_champion(model)
    return outcome
