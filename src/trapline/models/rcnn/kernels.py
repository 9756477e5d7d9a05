"""torchvision's own RoIAlign kernel, also on a GPU that is asked to be deterministic."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def native_roi_align() -> Iterator[None]:
    """Asked for determinism on a GPU, torchvision compiles a stand-in, which needs a C compiler. For a warped region or
    a mask, that takes as many samples for each cell as the picture has pixels.
    """
    mode = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("default")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)
