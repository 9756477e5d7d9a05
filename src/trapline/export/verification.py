"""Accepting an export by running it beside its original."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from trapline.data.catalog import VAL_SPLITS, Catalog
from trapline.data.pictures import Pictures
from trapline.evaluation.choice import judged, scoring
from trapline.evaluation.sampling import spread
from trapline.evaluation.scores import Scores
from trapline.export.params import ExportParams
from trapline.export.tensorrt_rules import tensorrt_objections
from trapline.inference.agreement import agreement, tolerance_of
from trapline.inference.catalogued import detect_images
from trapline.inference.detector import Detector
from trapline.inference.exported import graph_files, runtime_name


@dataclass(frozen=True)
class Reference:
    """Some images, and what the original model finds in them."""

    truth: Catalog
    pictures: Pictures
    detections: pd.DataFrame
    threshold: float

    @classmethod
    def of(cls, original: Detector, truth: Catalog, pictures: Pictures) -> "Reference":
        detections = detect_images(original, pictures, truth.images, "Running the original")
        return cls(truth, pictures, detections, original.manifest.threshold)


def reference_images(catalog: Catalog, most: int, seed: int) -> Catalog:
    """Val images, taken from each camera in turn; train images where there are no others."""
    pool = judged(catalog.in_splits(*VAL_SPLITS))
    pool = pool if len(pool.images) else judged(catalog.in_splits("train"))
    rows = spread(pool.images, seed)
    # Most of a survey is empty, and two models agree on nothing all too easily.
    empty = rows["status"] == "empty"
    spare = empty & (empty.cumsum() > most // 4)
    return pool.where(pool.images.index.to_series().isin(spare.sort_values(kind="stable").index[:most]))


def verify(folder: Path, reference: Reference, params: ExportParams) -> dict[str, Any]:
    detector, images, started = Detector.load(folder), reference.truth.images, time.perf_counter()
    detections = detect_images(detector, reference.pictures, images, f"Running the {folder.name.upper()} export")
    latency_ms = 1000 * (time.perf_counter() - started) / len(images)
    graphs = graph_files(folder)
    reasons = [objection for graph in graphs for objection in tensorrt_objections(folder / f"{graph}.onnx")]
    precision = detector.manifest.precision
    same = agreement(reference.detections, detections, reference.threshold, tolerance_of(detector.manifest))
    least = params.min_int8_agreement if precision == "int8" else params.min_agreement
    if same is None:
        reasons.append("Neither the original nor the export found anything, so they could not be compared")
    elif same < least:
        reasons.append(f"Only {same:.0%} of its detections are the original's; {least:.0%} must be")
    own, original = (scoring(reference.truth).of(reference.truth, each) for each in (detections, reference.detections))
    reasons += losses(own, original, params)
    return {
        "status": "failed" if reasons else "passed",
        "reasons": reasons,
        "runtime": runtime_name(detector.manifest),
        "bytes": sum(path.stat().st_size for path in graphs.values()),
        "latency_ms": round(latency_ms, 1),
        "images": len(images),
        "agreement": same,
        "metric": original.headline,
        "score": own.estimate(original.headline).value,
        "original_score": original.estimate(original.headline).value,
        "map50": _map50(own),
        "original_map50": _map50(original),
    }


def losses(own: Scores, original: Scores, params: ExportParams) -> list[str]:
    reasons, metric = [], original.headline
    after, before = own.estimate(metric).value, original.estimate(metric).value
    if after is not None and before is not None and before - after > params.max_drop:
        reasons.append(f"Its {metric} is {after:.3f} where the original's is {before:.3f}")
    for label, (was, now, _) in own.collapsed(original, params.max_class_loss).items():
        reasons.append(f"It loses '{label}': {original.AP} {now:.2f} where the original has {was:.2f}")
    return reasons


def _map50(scores: Scores) -> float | None:
    return scores.estimate("map50").value if scores.METRICS["plain"] == "map50" else None
