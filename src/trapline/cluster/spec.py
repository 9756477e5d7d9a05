"""The compiled pipeline that ships in the wheel, fitted to a user's image and nodes."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ruamel.yaml import YAML

from trapline.errors import TraplineError
from trapline.stages.graph import STAGES

PIPELINE_YAML = Path(__file__).with_name("pipeline.yaml")
HEAVY_STAGES = tuple(name for name, stage in STAGES.items() if "models" in stage.code)
"""Those that run a network. They get the job's cores and memory."""


def stage_of(task: str) -> str:
    return "train" if task == "teach" else task


def check_repository(repository: str) -> None:
    address = urlsplit(repository)
    if address.password or (address.username and address.scheme != "ssh"):
        raise TraplineError(
            "The repository's address holds credentials, which Kubeflow would show to everyone. "
            "Remove them, and put the token in the secret `trapline` as TRAPLINE_GIT_TOKEN."
        )


@dataclass(frozen=True)
class Job:
    """What to retrain, and on what. An empty `branch` is the repository's default."""

    repository: str
    image: str
    branch: str = ""
    gpus: int = 0
    cpus: int = 4
    memory_gb: int = 16
    service_account: str | None = None

    def __post_init__(self) -> None:
        check_repository(self.repository)
        if not re.match(r"(https?|git)://\S+$", self.repository):
            raise TraplineError(f"A pod can't reach '{self.repository}'. Push it, and give its https:// address.")
        if not re.fullmatch(r"[A-Za-z0-9][\w./:@-]*", self.image):
            raise TraplineError(f"'{self.image}' is not an image. Write it as REGISTRY/NAME:TAG.")
        if self.gpus < 0 or self.cpus < 1 or self.memory_gb < 1:
            raise TraplineError("A job needs at least 0 GPUs, 1 core and 1 GB. Correct --gpus, --cpus or --memory-gb.")

    @property
    def parameters(self) -> dict[str, str]:
        return {"repository": self.repository, "branch": self.branch}

    def pipeline_spec(self) -> dict[str, Any]:
        """Written into the pipeline itself, since older backends take no image or resources from a parameter."""
        pipeline, platform = YAML(typ="safe").load_all(PIPELINE_YAML)
        for label, executor in pipeline["deploymentSpec"]["executors"].items():
            container, name = executor["container"], stage_of(label.removeprefix("exec-"))
            container["image"] = self.image
            if name not in HEAVY_STAGES:
                continue
            memory = f"{self.memory_gb}G"
            resources = {"resourceCpuRequest": str(self.cpus), "resourceMemoryRequest": memory}
            container["resources"] = resources | {"resourceMemoryLimit": memory}
            if self.gpus and STAGES[name].uses_store:
                count = str(self.gpus if name == "train" else 1)
                container["resources"]["accelerator"] = {"resourceType": "nvidia.com/gpu", "resourceCount": count}
        return {"pipeline_spec": pipeline, "platform_spec": platform}
