"""The stages and their edges. `dvc.yaml` is rendered from this, and the Kubeflow pipeline is held equal to it."""

from dataclasses import dataclass, fields
from functools import cache
from importlib.metadata import version
from pathlib import Path

from trapline.files import digest
from trapline.models.families import outside_code

PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class ArmFolders:
    """What the stages of one arm wrote."""

    model: Path
    evaluation: Path
    audit: Path
    export: Path


ARM_OUTPUTS = tuple(field.name for field in fields(ArmFolders))


@dataclass(frozen=True)
class Stage:
    """The function `trapline.stages.<name>.<name>`.

    It is called with keywords: each of `params` as its typed section (`params` for the one named after the stage,
    `arm` and `arm_name` for `arm`), each of `inputs` as a path (`arms` as a dict of `ArmFolders`, in the order of
    `active`), `store` if it uses one, and `out`, an empty folder that is put in place when it returns. An arm
    that has a teacher is trained with one more input, `teacher`: that arm's model.
    """

    name: str
    output: str
    inputs: tuple[str, ...]
    params: tuple[str, ...]
    code: tuple[str, ...]
    """The packages whose change makes it run again."""
    uses_store: bool = False

    @property
    def per_arm(self) -> bool:
        return self.output in ARM_OUTPUTS


_DATA = ("catalog", "splits")
_MODEL_CODE = ("data", "models", "inference", "evaluation")

STAGES = {
    stage.name: stage
    for stage in (
        Stage("ingest", "catalog", ("data",), ("ingest",), ("data",)),
        Stage("validate", "validation", ("catalog",), ("validate",), ("data",)),
        Stage("split", "splits", ("validation", "cameras_csv"), ("split", "seed"), ("data",)),
        Stage(
            "locate",
            "located",
            _DATA,
            ("locate", "seed"),
            (*_MODEL_CODE, "training", "prediction", "locating"),
            uses_store=True,
        ),
        Stage("augment", "augmented", ("catalog", "located"), ("augment", "seed"), ("data",)),
        Stage(
            "train",
            "model",
            (*_DATA, "located", "augmented"),
            ("arm", "train", "ingest", "split", "seed"),
            (*_MODEL_CODE, "training"),
            uses_store=True,
        ),
        Stage("evaluate", "evaluation", (*_DATA, "model"), ("evaluate", "seed"), _MODEL_CODE, uses_store=True),
        Stage(
            "audit",
            "audit",
            (*_DATA, "located", "model", "evaluation"),
            ("audit", "seed"),
            (*_MODEL_CODE, "audit"),
            uses_store=True,
        ),
        Stage("export", "export", (*_DATA, "located", "model"), ("export", "seed"), (*_MODEL_CODE, "export")),
        Stage(
            "register",
            "registration",
            ("validation", "splits", "located", "arms"),
            ("register", "active"),
            ("registry",),
        ),
        Stage(
            "promote",
            "promotion",
            (*_DATA, "arms", "registration"),
            ("promote", "ingest", "active"),
            (*_MODEL_CODE, "registry"),
            uses_store=True,
        ),
        Stage(
            "report",
            "report",
            (*_DATA, "validation", "located", "augmented", "arms", "registration", "promotion"),
            ("active",),
            ("data", "evaluation", "report"),
        ),
    )
}


@cache
def code_hash(stage: str) -> str:
    """Changes when the code that a stage runs does."""
    sources = [PACKAGE / "stages" / f"{stage}.py"]
    for package in STAGES[stage].code:
        sources += (p for p in (PACKAGE / package).rglob("*.*") if "__pycache__" not in p.parts)
    names = sorted(source.relative_to(PACKAGE).as_posix() for source in sources)
    own = ((PACKAGE / name).read_bytes().replace(b"\r\n", b"\n") for name in names)
    return digest(version("trapline"), *own, *(outside_code() if "models" in STAGES[stage].code else ()))[:12]
