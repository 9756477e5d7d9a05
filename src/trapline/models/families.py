"""The families, and the arms that they ship, by name. A family is a package here whose `arm.py` has `ARMS`."""

from importlib import import_module
from pathlib import Path
from typing import Any

from trapline.errors import TraplineError
from trapline.models.arm import Arm

_MODULES = [f"{__package__}.{path.parent.name}.arm" for path in sorted(Path(__file__).parent.glob("*/arm.py"))]
SHIPPED_ARMS: dict[str, Arm] = {name: arm for module in _MODULES for name, arm in import_module(module).ARMS.items()}
FAMILIES: dict[str, type[Arm]] = {arm.family: type(arm) for arm in SHIPPED_ARMS.values()}


def parse_arm(recipe: dict[str, Any]) -> Arm:
    family = recipe.get("family")
    if not isinstance(family, str) or family not in FAMILIES:
        raise TraplineError(f"There is no model family {family!r}. Set 'family' to one of: {', '.join(FAMILIES)}.")
    return FAMILIES[family].model_validate(recipe)
