"""When a finder is worth running, and what it costs."""

from trapline.locating.params import LocateParams
from trapline.models.dinov2.arm import Dinov2Arm

LEARNER = Dinov2Arm()
"""The default arm's recipe, so that training finds the finder's features in the store."""
ENOUGH_BOXES = 200
"""With this many boxed images of a category, DETR has little to add."""
FEWEST_TO_LEARN_FROM = 30
_NEGLIGIBLE = 0.05
_DETR_GFLOP = 55


def is_negligible(tagged: int, boxed: int) -> bool:
    return tagged <= _NEGLIGIBLE * boxed


def gflop(params: LocateParams, tagged: int, boxed: int) -> float:
    """For that many train images, beyond the features that training needs anyway."""
    if params.source:
        return 0 if params.source.lower().endswith(".json") else LEARNER.cost(0, tagged)[0]
    if params.finder == "none" or is_negligible(tagged, boxed if params.finder == "auto" else 0):
        return 0
    if params.finder == "detr":
        return tagged * _DETR_GFLOP
    by_detr = min(tagged, params.lesson_images) if params.finder == "auto" and boxed < ENOUGH_BOXES else 0
    lesson = min(boxed + by_detr, params.lesson_images)
    # About half of what the learnt finder computes is features that training then reads from the store.
    return by_detr * _DETR_GFLOP + LEARNER.cost(lesson, tagged - by_detr // 2)[0] / 2
