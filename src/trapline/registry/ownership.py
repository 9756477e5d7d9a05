"""A registered model belongs to one project."""

from typing import Any

from trapline.errors import TraplineError
from trapline.registry.connection import ignoring
from trapline.registry.ledger import LEDGER_TAG, new_ledger
from trapline.registry.local import LocalChampion
from trapline.registry.versions import RegisteredModel

_OWNER = "trapline.project"
_SAMPLE, _UNNAMED = "(sample)", "(unnamed)"
"""Owners that no `register.project` can spell."""


def claim(model: RegisteredModel, project_id: str, is_sample: bool) -> None:
    """Create the model for this project, or make sure that it is this project's. Real data replaces the sample."""
    client, location = model.connection.client, model.connection.location
    owner = project_id or (_SAMPLE if is_sample else _UNNAMED)
    if owner == _UNNAMED and location.server:
        raise TraplineError(
            f"params.yaml: 'register.project' is empty, so MLflow at {location} can't tell this project from others. "
            "Set it to a word of your own, such as the survey's name."
        )
    entity = None
    # A server with logins answers "forbidden" both for a model that is missing and for another account's.
    with ignoring("PERMISSION_DENIED"):
        entity = model.entity()
    if entity is not None and entity.tags.get(_OWNER) == _SAMPLE != owner:
        with ignoring("RESOURCE_DOES_NOT_EXIST"):
            client.delete_registered_model(model.name)
        LocalChampion(location.project).remove()
        entity = None
    if entity is None and (entity := _create(model, owner)) is None:
        raise _taken(model)
    if entity.tags.get(_OWNER) == owner:
        return
    if location.server or owner == _SAMPLE:
        raise _taken(model)
    # Whatever is in the project's own database is its own, even after params.yaml was written anew.
    client.set_registered_model_tag(model.name, _OWNER, owner)


def check_owner(model: RegisteredModel, project_id: str) -> None:
    if model.connection.location.server and model.required().tags.get(_OWNER) != (project_id or _SAMPLE):
        raise _taken(model)


def _create(model: RegisteredModel, owner: str) -> Any | None:
    """The model, whoever created it first. None if it is hidden from this account."""
    with ignoring("PERMISSION_DENIED"):
        with ignoring("RESOURCE_ALREADY_EXISTS"):
            model.connection.client.create_registered_model(model.name, {_OWNER: owner, LEDGER_TAG: new_ledger(model)})
        return model.required()
    return None


def _taken(model: RegisteredModel) -> TraplineError:
    return TraplineError(
        f"The model '{model.name}' in {model.connection.location} belongs to another project or account. "
        "Pick another name: `trapline run --set register.name=NAME`."
    )
