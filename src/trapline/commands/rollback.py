"""`trapline.rollback`."""

from pathlib import Path

from trapline.project.registered import project_model
from trapline.registry.downloads import keep_champion
from trapline.registry.promotion import Outcome, roll_back


def rollback(
    reason: str | None = None, name: str | None = None, project: str | Path = ".", alias: str | None = None
) -> Outcome:
    """Bring back the champion before this one, or that of `alias`. No pipeline promotes the present one again."""
    with project_model(Path(project), name) as model:
        model = model.for_alias(alias)
        outcome = roll_back(model, reason)
        keep_champion(model)
    return outcome
