"""Running a network that is still in memory on the val splits."""

from dataclasses import dataclass

import pandas as pd

from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.evaluation.choice import merit
from trapline.inference.catalogued import detect_images
from trapline.inference.detector import Detector
from trapline.inference.torch_runtime import TorchRuntime
from trapline.models.manifest import Manifest
from trapline.models.network import Network


@dataclass(frozen=True)
class Validator:
    network: Network
    manifest: Manifest
    truth: Catalog
    pictures: Pictures

    def detections(self) -> pd.DataFrame:
        detector = Detector(self.manifest, TorchRuntime(self.network))
        return detect_images(detector, self.pictures, self.truth.images, "Validating")

    def score(self) -> float | None:
        return merit(self.truth, self.detections(), "tight")[1]
