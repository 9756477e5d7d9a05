"""From pictures to boxes, the same way for every family and runtime."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from trapline.data.detections import Found
from trapline.data.labels import category
from trapline.data.preprocessing import View, crop, letterbox
from trapline.hardware import keep_freed_memory
from trapline.inference.suppression import distinct_rows, whole_rows
from trapline.models.manifest import Crops, Manifest
from trapline.store import Store

MIN_CONFIDENCE = 0.01
MOST_BOXES = 100


class Runtime(Protocol):
    batch_size: int
    """How many pictures it likes at once."""

    def run(self, graph: str, pixels: np.ndarray) -> list[np.ndarray]:
        """One of the graphs that `Network` describes, on uint8 pixels, N × H × W × 3."""


@dataclass(frozen=True)
class Detector:
    manifest: Manifest
    runtime: Runtime

    @classmethod
    def load(cls, folder: Path, store: Store | None = None) -> "Detector":
        """A model folder or an export."""
        keep_freed_memory()
        manifest = Manifest.load(folder)
        if manifest.runtime == "onnx":
            from trapline.inference.exported import open_export

            return cls(manifest, open_export(folder))
        from trapline.inference.torch_runtime import TorchRuntime
        from trapline.models.folder import load_network

        return cls(manifest, TorchRuntime(load_network(folder, manifest), store))

    def detect(self, pictures: Sequence[np.ndarray]) -> list[Found]:
        views = [letterbox(picture, self.manifest.inputs.frame_hw) for picture in pictures]
        boxes, scores = self.runtime.run("frame", np.stack([view.pixels for view in views]))
        found = [self._candidates(*each) for each in zip(views, boxes, scores, strict=True)]
        if crops := self.manifest.inputs.crops:
            found = [self._second_look(*each, crops) for each in zip(pictures, found, strict=True)]
        return [self._calibrated(each) for each in found]

    def _candidates(self, view: View, boxes: np.ndarray, scores: np.ndarray) -> Found:
        totals = scores.sum(axis=1)
        rows = np.flatnonzero(totals >= min(MIN_CONFIDENCE / 10, totals.max()))
        probabilities = scores[rows] / np.maximum(totals[rows, None], 1e-12)
        return self._distinct(Found(view.to_picture(boxes[rows]), np.minimum(totals[rows], 1), probabilities, rows))

    def _second_look(self, picture: np.ndarray, candidates: Found, crops: Crops) -> Found:
        count = np.clip(np.sum(candidates.confidence >= crops.min_confidence), 1, crops.most)
        views = [crop(picture, box, crops.size, crops.context) for box in candidates.xyxy_norm[:count]]
        if not views:
            return Found(np.empty((0, 4)), np.empty(0), np.empty((0, len(self.manifest.labels))), np.empty(0, int))
        boxes, present, species, unknown = self.runtime.run("crop", np.stack([view.pixels for view in views]))
        refined = np.stack([view.to_picture(box) for view, box in zip(views, boxes, strict=True)])
        confidence = np.sqrt(candidates.confidence[:count] * present)
        found = Found(refined, confidence, self._with_unknown(species, unknown), candidates.candidate[:count])
        found = self._distinct(found)
        return found.take(whole_rows(found.xyxy_norm, found.confidence, found.probabilities.argmax(axis=1)))

    def _with_unknown(self, species: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        """Only animals give up their share to it: an odd-looking person or vehicle stays one."""
        given_up = species * unknown[:, None] * [category(label) == "animal" for label in self.manifest.classes]
        return np.column_stack([species - given_up, given_up.sum(axis=1)])

    def _distinct(self, found: Found) -> Found:
        """Non-maximum suppression across species: one animal gets one box."""
        return found.take(distinct_rows(found.xyxy_norm, found.confidence, self.manifest.inputs.nms_iou, MOST_BOXES))

    def _calibrated(self, found: Found) -> Found:
        confidence = scaled(found.confidence, self.manifest.calibration)
        # The best box stays however weak it is, so that a threshold can be found that keeps nearly every animal.
        kept = (confidence >= MIN_CONFIDENCE) | (np.arange(len(confidence)) == 0)
        return replace(found, confidence=confidence).take(kept)


def scaled(confidence: np.ndarray, calibration: tuple[float, float]) -> np.ndarray:
    """Platt scaling: a slope and an offset on the logit."""
    slope, offset = calibration
    return 1 / (1 + np.exp(-(slope * logit(confidence) + offset)))


def logit(chance: np.ndarray) -> np.ndarray:
    chance = np.clip(chance.astype(float), 1e-6, 1 - 1e-6)
    return np.log(chance / (1 - chance))
