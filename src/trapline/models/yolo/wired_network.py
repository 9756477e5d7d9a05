"""What the networks made of a `Wired` body share."""

from bisect import bisect_right
from itertools import accumulate
from pathlib import Path

from torch import Tensor

from trapline.errors import TraplineError
from trapline.models.yolo.checkpoints import read_tensors
from trapline.models.yolo.filling import fill, say_share
from trapline.models.yolo.network import YoloNetwork
from trapline.models.yolo.recipe import YoloArm
from trapline.models.yolo.wiring import Wired


class WiredNetwork(YoloNetwork):
    model: Wired

    def __init__(self, arm: YoloArm, model: Wired, candidates_a_cell: int) -> None:
        super().__init__(arm, model)
        height, width = arm.frame_hw
        self._level_ends = list(accumulate(candidates_a_cell * height * width // each**2 for each in model.strides))
        self.audit_layer = f"model.{model.outputs[-1]}"

    def audit_layer_for(self, candidate: int) -> str:
        return f"model.{self.model.outputs[bisect_right(self._level_ends, candidate)]}"

    def load_by_number(self, path: Path, what: str, needed: list[str]) -> None:
        """Fill each block that has its name and shape in the file. The `needed` layers must be filled whole."""
        weights, loaded = self.renamed(read_tensors(path)), 0
        for name, layer in self.model.named_children():
            count, whole = fill(layer, f"model.{name}", weights)
            loaded += count
            if name in needed and not whole:
                raise TraplineError(
                    f"{path} does not hold the weights of {what}: its layer {name} differs. Name another file, "
                    "or change the arm to match it."
                )
        say_share(loaded, self.model, path)

    def renamed(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """A checkpoint's tensors under the names that they have here."""
        return weights
