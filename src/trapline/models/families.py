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
from trapline.progress import say

ENTRY_POINTS = "trapline.arms"
_OWN = [f"{__package__}.{path.parent.name}.arm" for path in sorted(Path(__file__).parent.glob("*/arm.py"))]
OWN_ARMS: dict[str, Arm] = {name: arm for module in _OWN for name, arm in import_module(module).ARMS.items()}


def _all_arms() -> tuple[dict[str, Arm], list[EntryPoint]]:
    """And the entry points that added some. A faulty one is left out, so that it stops only what needs it."""
    arms, sound = dict(OWN_ARMS), []
    for entry in sorted(entry_points(group=ENTRY_POINTS), key=lambda entry: entry.value):
        try:
            arms |= _added(import_module(entry.module).ARMS, arms)
            sound.append(entry)
        except Exception as error:  # Importing somebody else's module can raise anything.
            cause = error if isinstance(error, TraplineError) else f"{type(error).__name__}: {error}"
            package = entry.dist.name if entry.dist else entry.name
            say(f"The arms of {entry.value} are left out ({cause}). Mend that, or uninstall {package}.")
    return arms, sound


def _added(added: Any, arms: dict[str, Arm]) -> dict[str, Arm]:
    if not (isinstance(added, dict) and all(isinstance(arm, Arm) for arm in added.values())):
        raise TraplineError("ARMS is not a dict from names to instances of Arm")
    kinds = {arm.family: type(arm) for arm in arms.values()}
    for name, arm in added.items():
        if name in arms:
            raise TraplineError(f"there is an arm '{name}' already")
        if kinds.setdefault(arm.family, type(arm)) is not type(arm):
            raise TraplineError(f"another class has the family '{arm.family}' already")
    return added


SHIPPED_ARMS, _OUTSIDE = _all_arms()
FAMILIES: dict[str, type[Arm]] = {arm.family: type(arm) for arm in SHIPPED_ARMS.values()}


def parse_arm(recipe: dict[str, Any]) -> Arm:
    family = recipe.get("family")
    if not isinstance(family, str) or family not in FAMILIES:
        raise TraplineError(
            f"There is no model family {family!r}. Install the package that has it, remove its arms, "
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
