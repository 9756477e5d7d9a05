"""Placing pretrained weights by role."""

from collections.abc import Iterator

from trapline.errors import TraplineError
from trapline.models.yolo.checkpoints import ULTRALYTICS_RELEASE, checkpoint_file, read_tensors
from trapline.models.yolo.filling import fill, say_share
from trapline.models.yolov8.arm import Yolov8Arm
from trapline.models.yolov8.layers import Layers
from trapline.models.yolov8.layout import BACKBONE_LAYERS, head_levels, layout


def load_yolo(layers: Layers, arm: Yolov8Arm, source: bool | str) -> None:
    """Fill each block that has the same role and shape in a YOLOv8, with or without GAM and P2."""
    path = checkpoint_file(source, ULTRALYTICS_RELEASE, f"yolov8{arm.scale}.pt")
    weights = read_tensors(path)
    unfit = TraplineError(
        f"{path} does not hold the weights of a YOLOv8{arm.scale} detector. Name another file or scale."
    )
    switches = [(gam, p2) for gam in (False, True) for p2 in (False, True)]
    found = [each for each in switches if f"model.{len(layout(*each)) - 1}.cv2.0.2.bias" in weights]
    if not found:
        raise unfit
    loaded = 0
    for own, other in _counterparts(arm, *found[0]):
        count, whole = fill(layers.get_submodule(own), f"model.{other}", weights)
        loaded += count
        if not whole and own.isdigit() and int(own) < BACKBONE_LAYERS:
            raise unfit
    say_share(loaded, layers, path)


def _counterparts(arm: Yolov8Arm, gam: bool, p2: bool) -> Iterator[tuple[str, str]]:
    """The path of each layer and head branch in the arm, and of the same one in a network with these switches."""
    own, other = ([layer.role for layer in layout(*each)] for each in ((arm.gam, arm.p2), (gam, p2)))
    yield from ((str(number), str(other.index(role))) for number, role in enumerate(own[:-1]) if role in other)
    own_levels, other_levels = head_levels(arm.p2), head_levels(p2)
    for level in set(own_levels) & set(other_levels):
        for branch in ("cv2", "cv3"):
            yield (
                f"{len(own) - 1}.{branch}.{own_levels.index(level)}",
                f"{len(other) - 1}.{branch}.{other_levels.index(level)}",
            )
