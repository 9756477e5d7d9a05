"""The families, and the arms that they ship, by name.

A family is a module with `ARMS`: the `arm.py` of a package here, or one that an installed package's entry point
names. A recipe only ever picks among these, so neither `params.yaml` nor a model folder can have code imported.
"""

from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from trapline.errors import TraplineError
from trapline.models.arm import Arm

ENTRY_POINTS = "trapline.arms"
_OWN = [f"{__package__}.{path.parent.name}.arm" for path in sorted(Path(__file__).parent.glob("*/arm.py"))]
_OUTSIDE = sorted(entry_points(group=ENTRY_POINTS), key=lambda entry: entry.value)


def _all_arms() -> dict[str, Arm]:
    arms = {name: arm for module in _OWN for name, arm in import_module(module).ARMS.items()}
    for entry in _OUTSIDE:
        kinds = {arm.family: type(arm) for arm in arms.values()}
        for name, arm in _outside_arms(entry).items():
            if name in arms:
                raise _faulty(entry, f"there is an arm '{name}' already")
            if kinds.setdefault(arm.family, type(arm)) is not type(arm):
                raise _faulty(entry, f"another class has the family '{arm.family}' already")
            arms[name] = arm
    return arms


def _outside_arms(entry: EntryPoint) -> dict[str, Arm]:
    try:
        arms = import_module(entry.module).ARMS
    except Exception as error:  # Importing somebody else's module can raise anything.
        raise _faulty(entry, f"{type(error).__name__}: {error}") from error
    if not (isinstance(arms, dict) and all(isinstance(arm, Arm) for arm in arms.values())):
        raise _faulty(entry, "ARMS is not a dict from names to instances of Arm")
    return arms


def _faulty(entry: EntryPoint, cause: str) -> TraplineError:
    package = entry.dist.name if entry.dist else entry.name
    return TraplineError(f"The arms of {entry.module} can't be used ({cause}). Mend that, or uninstall {package}.")


SHIPPED_ARMS = _all_arms()
FAMILIES: dict[str, type[Arm]] = {arm.family: type(arm) for arm in SHIPPED_ARMS.values()}


def parse_arm(recipe: dict[str, Any]) -> Arm:
    family = recipe.get("family")
    if not isinstance(family, str) or family not in FAMILIES:
        raise TraplineError(
            f"There is no model family {family!r}. Install the package that has it, "
            f"or set 'family' to one of: {', '.join(FAMILIES)}."
        )
    return FAMILIES[family].model_validate(recipe)


@cache
def outside_code() -> tuple[bytes, ...]:
    """The Python source of the packages that add families, so that a change to it trains again."""
    sources: set[Path] = set()
    for entry in _OUTSIDE:
        top = import_module(entry.module.partition(".")[0])
        folders = getattr(top, "__path__", ())
        sources |= {path for folder in folders for path in Path(folder).rglob("*.py")} or {Path(top.__file__ or "")}
    return tuple(path.read_bytes().replace(b"\r\n", b"\n") for path in sorted(sources))
