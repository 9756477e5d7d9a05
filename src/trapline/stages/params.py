"""`params.yaml`, as typed sections."""

import difflib
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny, StringConstraints, ValidationError
from ruamel.yaml import YAML, YAMLError

from trapline.audit.params import AuditParams
from trapline.data.params import AugmentParams, BudgetParams, IngestParams, SplitParams, ValidateParams
from trapline.errors import TraplineError
from trapline.evaluation.params import EvaluateParams
from trapline.export.params import ExportParams
from trapline.locating.params import LocateParams
from trapline.models.arm import Arm
from trapline.models.families import SHIPPED_ARMS, parse_arm
from trapline.registry.params import PromoteParams, RegisterParams
from trapline.section import Section
from trapline.training.params import StoreParams, TrainParams

QUICK_IMAGES = 16
ArmName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9_-]{0,40}$")]
AnyArm = Annotated[SerializeAsAny[Arm], BeforeValidator(lambda arm: parse_arm(arm) if isinstance(arm, dict) else arm)]


def _no_repeats(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValueError("an arm is listed twice")
    return names


class Params(Section):
    seed: int = Field(0, ge=0, lt=2**31, description="The same seed gives the same metrics")
    active: Annotated[list[ArmName], AfterValidator(_no_repeats)] = Field(
        ["dinov2"], min_length=1, description="The arms to run; the first challenges the champion"
    )
    budget: BudgetParams = BudgetParams()
    ingest: IngestParams = IngestParams()
    # pydantic's models have attributes named `validate` and `register`.
    validate_: ValidateParams = Field(ValidateParams(), alias="validate")
    split: SplitParams = SplitParams()
    locate: LocateParams = LocateParams()
    augment: AugmentParams = AugmentParams()
    train: TrainParams = TrainParams()
    evaluate: EvaluateParams = EvaluateParams()
    audit: AuditParams = AuditParams()
    export: ExportParams = ExportParams()
    register_: RegisterParams = Field(RegisterParams(), alias="register")
    promote: PromoteParams = PromoteParams()
    store: StoreParams = StoreParams()
    arms: Annotated[dict[ArmName, AnyArm], AfterValidator(lambda own: SHIPPED_ARMS | own)] = SHIPPED_ARMS

    _quick: bool = False

    @property
    def is_quick(self) -> bool:
        return self._quick

    @classmethod
    def load(cls, path: Path) -> "Params":
        return cls.parse(read_yaml(path), str(path))

    @classmethod
    def parse(cls, values: Any, source: str) -> "Params":
        try:
            params = cls.model_validate(values)
        except ValidationError as error:
            raise TraplineError(f"{source}: {_explain(error)}") from error
        except TraplineError as error:
            raise TraplineError(f"{source}: {error}") from error
        for name in params.active:
            if name not in params.arms:
                raise TraplineError(f"{source}: there is no arm '{name}'. Choose from: {', '.join(params.arms)}.")
        return params

    @property
    def teachers(self) -> dict[str, str]:
        """The teacher of each active arm that has one."""
        teachers = {name: teacher for name in self.active if (teacher := self.arms[name].teacher)}
        for name, teacher in teachers.items():
            if teacher not in self.active or teacher in teachers:
                raise TraplineError(
                    f"params.yaml: the teacher of '{name}', '{teacher}', must be an active arm that has no teacher "
                    f"itself. Add it to 'active', or set arms.{name}.teacher to another arm or to null."
                )
        return teachers

    def as_dict(self) -> dict[str, Any]:
        """What `parse` reads back."""
        return self.model_dump(mode="json", by_alias=True)

    def section(self, key: str) -> Any:
        return getattr(self, f"{key}_" if key in ("validate", "register") else key)

    def arm(self, name: str) -> Arm:
        """The recipe, with `train.epochs` and `train.pretrained` in place of its own."""
        overrides = self.train.model_dump(include={"epochs", "pretrained"}, exclude_none=True)
        return self.arms[name].model_copy(update=overrides)

    def quick(self) -> "Params":
        """A few images, arms that train in seconds, and no promotion."""
        changes = {
            "split": self.split.model_copy(update={"max_images": QUICK_IMAGES, "folds": 0}),
            "train": self.train.model_copy(update={"epochs": None, "pretrained": None}),
            "evaluate": self.evaluate.model_copy(update={"resamples": min(self.evaluate.resamples, 200)}),
            "promote": self.promote.model_copy(update={"enabled": False}),
            "arms": {name: arm.shrunk() for name, arm in self.arms.items()},
        }
        quick = self.model_copy(update=changes)
        quick._quick = True
        return quick


def read_yaml(path: Path) -> Any:
    """With its comments, and by YAML 1.2, as DVC reads it."""
    try:
        return YAML().load(path.read_bytes())
    except OSError as error:
        raise TraplineError(f"{path} can't be read: {error.strerror}. `trapline run` creates it.") from error
    except (YAMLError, RecursionError) as error:
        raise TraplineError(f"{path} is not valid YAML: {' '.join(str(error).split())}. Mend that line.") from error


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] != "extra_forbidden":
        return f"'{key or 'the file'}' can't be {problem['input']!r}: {problem['msg']}. Correct it."
    *parents, name = map(str, problem["loc"])
    known = Params().as_dict()
    if parents[:1] == ["arms"]:
        known = {setting: None for arm in known["arms"].values() for setting in arm}
    else:
        for parent in parents:
            known = known[parent]
    if close := difflib.get_close_matches(name, known, n=1):
        if close != [name]:
            return f"there is no parameter '{key}'. Did you mean '{'.'.join([*parents, *close])}'?"
        return f"'{key}' belongs to another model family. Remove it."
    return f"there is no parameter '{key}'. Choose from: {', '.join(known)}."
