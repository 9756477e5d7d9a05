"""Calling a stage: the one entry that DVC's commands and Kubeflow's components share."""

import importlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from trapline.files import atomic_folder
from trapline.stages.graph import STAGES, ArmFolders
from trapline.stages.params import Params
from trapline.stages.tracking import mirrored_training, plan_run
from trapline.store import open_store

Inputs = dict[str, Path | dict[str, ArmFolders]]


def run_stage(name: str, params: Params, inputs: Inputs, out: Path, arm_name: str | None = None) -> None:
    stage = STAGES[name]
    arguments: dict[str, Any] = dict(inputs)
    for key in stage.params:
        if key == "arm":
            assert arm_name is not None
            arguments |= {"arm": params.arm(arm_name), "arm_name": arm_name}
        else:
            arguments["params" if key == name else key] = params.section(key)
    if stage.uses_store:
        arguments["store"] = open_store(params.store.max_gb)
    function = getattr(importlib.import_module(f"trapline.stages.{name}"), name)
    with ExitStack() as mirroring:
        if name == "train":
            plan = plan_run(params, arguments["splits"], arguments["located"])
            arguments["on_epoch"] = mirroring.enter_context(mirrored_training(plan, arguments["arm_name"], out))
        elif name == "register":
            arguments["plan"] = plan_run(params, arguments["splits"], arguments["located"])
        with atomic_folder(out) as partial:
            function(**arguments, out=partial)
    if stage.uses_store:
        arguments["store"].trim()
