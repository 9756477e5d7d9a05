"""The evaluate stage."""

from pathlib import Path

import pandas as pd

from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.evaluation.assessment import Assessor
from trapline.evaluation.params import EvaluateParams
from trapline.evaluation.selection import scored_images
from trapline.inference.catalogued import detect_images
from trapline.inference.detector import Detector
from trapline.store import Store


def evaluate(
    params: EvaluateParams, seed: int, catalog: Path, splits: Path, model: Path, store: Store, out: Path
) -> None:
    """Run the model on every split, and score what it finds."""
    detector, pictures = Detector.load(model, store), Pictures(catalog)
    truth, notes = scored_images(Catalog.load(splits), detector.manifest, params.max_train_images, seed)
    # Split by split, so that a burst that a published split divides is never pooled across the divide.
    parts = [
        detect_images(detector, pictures, rows, f"Scoring {split}") for split, rows in truth.images.groupby("split")
    ]
    detections = pd.concat(parts or [detect_images(detector, pictures, truth.images, "Scoring")], ignore_index=True)
    detections.to_parquet(out / "detections.parquet", index=False)
    truth.images[["file", "hash", "split"]].to_parquet(out / "images.parquet", index=False)
    Assessor(params, seed, detector.manifest.threshold, notes=notes).assess(truth, detections).save(out)
