"""The families, and the arms that they ship, by name."""

from typing import Any

from trapline.errors import TraplineError
from trapline.models.arm import Arm
from trapline.models.dinov2 import arm as dinov2
from trapline.models.yolov8 import arm as yolov8

SHIPPED_ARMS: dict[str, Arm] = {**dinov2.ARMS, **yolov8.ARMS}
FAMILIES: dict[str, type[Arm]] = {arm.family: type(arm) for arm in SHIPPED_ARMS.values()}


def parse_arm(recipe: dict[str, Any]) -> Arm:
    family = recipe.get("family")
    if not isinstance(family, str) or family not in FAMILIES:
        raise TraplineError(f"There is no model family {family!r}. Set 'family' to one of: {', '.join(FAMILIES)}.")
    return FAMILIES[family].model_validate(recipe)
