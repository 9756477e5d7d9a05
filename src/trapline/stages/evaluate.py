"""The evaluate stage."""

from pathlib import Path

import pandas as pd

from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.evaluation.assessment import Assessor
from trapline.evaluation.entrants import save_scored
from trapline.evaluation.params import EvaluateParams
from trapline.evaluation.response import time_model
from trapline.evaluation.selection import CROSS_VAL, cross_validated, scored_images
from trapline.files import read_json
from trapline.inference.catalogued import detect_images
from trapline.inference.detector import Detector
from trapline.store import Store


def evaluate(
    params: EvaluateParams, seed: int, catalog: Path, splits: Path, model: Path, store: Store, out: Path
) -> None:
    """Run the model on every split, and score what it finds, and what its cross-validation found."""
    detector, pictures = Detector.load(model, store), Pictures(catalog)
    everything, manifest = Catalog.load(splits), detector.manifest
    truth, notes = scored_images(everything, manifest, params.max_train_images, seed)
    # Split by split, so that a burst that a published split divides is never pooled across the divide.
    parts = [
        detect_images(detector, pictures, rows, f"Scoring {split}") for split, rows in truth.images.groupby("split")
    ]
    detections = pd.concat(parts or [detect_images(detector, pictures, truth.images, "Scoring")], ignore_index=True)
    save_scored(truth, detections, out)
    folds = None
    if (model / "folds.parquet").is_file():
        images = cross_validated(everything, read_json(model / "folds.json")["folds"])
        folds = images, pd.read_parquet(model / "folds.parquet")
        save_scored(*folds, out / CROSS_VAL)
    response = time_model(model, everything, pictures, params.timed_images, seed) if params.timed_images else None
    assessor = Assessor(params, seed, manifest.threshold, notes=notes, learnt=manifest.classes, response_ms=response)
    assessor.assess(truth, detections, folds=folds).save(out)
