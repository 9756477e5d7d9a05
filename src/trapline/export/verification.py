"""Accepting an export by running it beside its original."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY, iou
from trapline.data.catalog import VAL_SPLITS, Catalog
from trapline.data.detections import best_species, score
from trapline.data.pictures import Pictures
from trapline.evaluation.scores import average_precision
from trapline.export.params import ExportParams
from trapline.export.tensorrt_rules import tensorrt_objections
from trapline.inference.catalogued import detect_images
from trapline.inference.detector import MIN_CONFIDENCE, Detector

SAME_BOX_IOU = 0.9
SAME_SCORE = 0.05


@dataclass(frozen=True)
class Reference:
    """Some images, and what the original model finds in them."""

    truth: Catalog
    pictures: Pictures
    detections: pd.DataFrame
    threshold: float


def reference_images(catalog: Catalog, most: int, seed: int) -> Catalog:
    """Val images, taken from each camera in turn; train images where there are no others."""
    labelled = catalog.fully_labelled()
    pool = labelled.in_splits(*VAL_SPLITS)
    pool = pool if len(pool.images) else labelled.in_splits("train")
    turn = pool.images.sample(frac=1, random_state=seed).groupby("location").cumcount()
    return pool.where(pool.images.index.to_series().isin(turn.sort_values(kind="stable").index[:most]))


def verify(folder: Path, reference: Reference, params: ExportParams) -> dict[str, Any]:
    detector, images, started = Detector.load(folder), reference.truth.images, time.perf_counter()
    detections = detect_images(detector, reference.pictures, images, "Running the export")
    latency_ms = 1000 * (time.perf_counter() - started) / len(images)
    graphs = sorted(folder.glob("*.onnx"))
    reasons = [objection for graph in graphs for objection in tensorrt_objections(graph)]
    same = agreement(reference.detections, detections, reference.threshold)
    if same is None:
        reasons.append("Neither the original nor the export found anything, so they could not be compared")
    elif same < params.min_agreement:
        reasons.append(f"Only {same:.0%} of its detections are the original's; {params.min_agreement:.0%} must be")
    own, original = (average_precision(reference.truth, each).map50 for each in (detections, reference.detections))
    if own is not None and original is not None and original - own > params.max_drop:
        reasons.append(f"Its mAP50 is {own:.3f} where the original's is {original:.3f}")
    return {
        "status": "failed" if reasons else "passed",
        "reasons": reasons,
        "bytes": sum(graph.stat().st_size for graph in graphs),
        "latency_ms": round(latency_ms, 1),
        "images": len(images),
        "agreement": same,
        "map50": own,
        "original_map50": original,
    }


def agreement(original: pd.DataFrame, exported: pd.DataFrame, threshold: float) -> float | None:
    """The share of either side's boxes that the other has too: same place, species and score."""
    found = np.concatenate([_found_in(exported, original, threshold), _found_in(original, exported, threshold)])
    return float(found.mean()) if len(found) else None


def _found_in(others: pd.DataFrame, detections: pd.DataFrame, threshold: float) -> np.ndarray:
    boxes = best_species(detections.assign(score=score(detections)))
    # A weak model is compared on its best box in each picture, unless rounding could take that off the list.
    counts = (boxes["confidence"] >= threshold) | ((boxes["box"] == 0) & (boxes["confidence"] > 1.1 * MIN_CONFIDENCE))
    boxes = boxes[counts].reset_index(drop=True).reset_index()
    pairs = boxes.merge(others.assign(score=score(others)), on=["file", "label"], suffixes=("", "_other"))
    overlap = iou(pairs[XYXY].to_numpy(), pairs[[f"{corner}_other" for corner in XYXY]].to_numpy())
    same = (overlap >= SAME_BOX_IOU) & ((pairs["score"] - pairs["score_other"]).abs() <= SAME_SCORE)
    return boxes["index"].isin(pairs["index"][same]).to_numpy()
