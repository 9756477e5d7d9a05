"""The model under audit, with the labelled images that it is tried on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY
from trapline.data.catalog import Catalog, among
from trapline.data.detections import Found, best_species
from trapline.data.pictures import Pictures
from trapline.inference.detector import Detector
from trapline.inference.torch_runtime import TorchRuntime
from trapline.models.network import Network


@dataclass(frozen=True)
class Subject:
    detector: Detector
    catalog: Catalog
    pictures: Pictures
    own_boxes: bool = False
    """Whether the catalog's boxes include the model's own, which then say where to alter a picture and no more."""

    def with_own_boxes(self, detections: pd.DataFrame) -> "Subject":
        """Each tagged image gets the model's detections that are named for one of its tags."""
        catalog, found = self.catalog, best_species(detections)
        found = found[found["confidence"] >= self.detector.manifest.threshold]
        boxes = found.merge(catalog.tags[["file", "label"]])[["file", "label", *XYXY]]
        status = catalog.images["status"].mask(among(catalog.images["file"], boxes["file"]), "boxed")
        boxes = pd.concat([catalog.boxes, boxes], ignore_index=True)
        located = Catalog(catalog.images.assign(status=status), boxes, catalog.tags)
        return replace(self, catalog=located, own_boxes=True)

    @property
    def network(self) -> Network:
        assert isinstance(self.detector.runtime, TorchRuntime), "an export has no gradients"
        return self.detector.runtime.network

    def read(self, file: str) -> np.ndarray:
        return self.pictures.read(file, self.detector.manifest.max_side)

    def truth(self, file: str) -> tuple[np.ndarray, np.ndarray]:
        """An image's boxes and their labels."""
        rows = self.catalog.boxes.iloc[self._box_rows.get(file, [])]
        return rows[XYXY].to_numpy(float), rows["label"].to_numpy(object)

    def detect(self, picture: np.ndarray) -> Found:
        """The boxes that count as detections."""
        (found,) = self.detector.detect([picture])
        return found.take(found.confidence >= self.detector.manifest.threshold)

    def species(self, found: Found) -> np.ndarray:
        return np.array(self.detector.manifest.labels, object)[found.probabilities.argmax(axis=1)]

    def boxed_images(self, *splits: str) -> pd.DataFrame:
        images = self.catalog.images
        return images[images["split"].isin(splits) & (images["status"] == "boxed")]

    @cached_property
    def _box_rows(self) -> dict[str, np.ndarray]:
        return self.catalog.boxes.groupby("file").indices
