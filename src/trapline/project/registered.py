"""The registered model that a command in a project folder is about."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trapline.errors import TraplineError
from trapline.project.layout import Project
from trapline.registry.connection import connect, open_existing
from trapline.registry.ownership import check_owner
from trapline.registry.versions import RegisteredModel
from trapline.stages.params import Params


@contextmanager
def project_model(root: Path, name: str | None) -> Iterator[RegisteredModel]:
    """The one that `params.yaml` names. Away from a project, as for a cluster's model, `name` says which."""
    open_existing(root)
    params_file = Project(root).params_file
    params = Params.load(params_file).register_ if params_file.is_file() else None
    if params and name not in (None, params.name):
        raise TraplineError(f"{params_file} is about '{params.name}', not '{name}'. Run this in another folder.")
    if not (name := params.name if params else name):
        raise TraplineError(f"{root.absolute()} has no params.yaml. Go to the project, or give the model's --name.")
    with connect(root) as connection:
        model = RegisteredModel(connection, name)
        if params:
            check_owner(model, params.project)
        yield model
