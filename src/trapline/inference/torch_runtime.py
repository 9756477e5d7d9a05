"""Running a network with torch, on a GPU where there is one."""

import numpy as np
import torch

from trapline.hardware import best_device
from trapline.models.network import Network
from trapline.store import Store


class TorchRuntime:
    def __init__(self, network: Network, store: Store | None = None) -> None:
        self.device = best_device()
        self.network = network.to(self.device).eval()
        self.batch_size = 32 if self.device.type == "cuda" else 2
        if store is not None:
            network.use_store(store)

    @torch.no_grad()
    def run(self, graph: str, pixels: np.ndarray) -> list[np.ndarray]:
        outputs = self.network.graphs()[graph](torch.from_numpy(pixels).to(self.device))
        return [output.float().cpu().numpy() for output in outputs]
