"""Labels from a teacher, for the images of the train split that nobody has reviewed."""

from pathlib import Path

import pandas as pd

from trapline.data.boxes import XYXY
from trapline.data.catalog import Catalog, among
from trapline.data.detections import UNKNOWN, best_species
from trapline.data.pictures import Pictures
from trapline.data.splitting import capped
from trapline.errors import TraplineError
from trapline.inference.catalogued import detect_images
from trapline.inference.detector import Detector
from trapline.models.manifest import Manifest, camera_hash
from trapline.progress import say

_MOST, _MOST_EACH = 1000, 2
"""A teacher is shown so many images, or so many for each reviewed one. An archive's would take it days."""
_SURE_SPECIES = 0.5
_DOUBT = 0.4
"""Of the teacher's threshold. A box between this and the threshold is neither an animal nor background."""


def refuse_stale_teacher(teacher: Path, train: Catalog) -> None:
    """A student that is trained alone may find a teacher from before the labels or the split changed."""
    manifest, cameras = Manifest.load(teacher), set(map(camera_hash, train.images["camera_id"].unique()))
    if manifest.classes != train.classes or not cameras.issuperset(manifest.cameras):
        raise TraplineError(
            f"The teacher in {teacher} learnt other classes, or from cameras that are no longer in train. "
            f"Train {manifest.arm} again, as `trapline run` does."
        )


def labelled_by(teacher: Detector, catalog: Catalog, pictures: Pictures, seed: int) -> Catalog:
    """Those that the teacher is sure of, as `boxed` or `empty`. No other split is shown to it."""
    train = catalog.in_splits("train")
    lacking = train.images["status"].eq("unreviewed")
    if not lacking.any():
        return train.where(lacking)
    unreviewed = capped(train.where(lacking), max(_MOST_EACH * int((~lacking).sum()), _MOST), seed)
    detections = detect_images(teacher, pictures, unreviewed.images, "Labelling unreviewed images")
    labelled = sure_labels(unreviewed, detections, teacher.manifest.threshold)
    say(
        f"{teacher.manifest.arm} looked at {len(unreviewed.images):,} of {lacking.sum():,} unreviewed train images, "
        f"and was sure of {len(labelled.images):,}."
    )
    return labelled


def sure_labels(unreviewed: Catalog, detections: pd.DataFrame, threshold: float) -> Catalog:
    boxes = best_species(detections)
    boxes = boxes[boxes["confidence"] >= _DOUBT * threshold]
    sure = (boxes["confidence"] >= threshold) & (boxes["probability"] >= _SURE_SPECIES) & boxes["label"].ne(UNKNOWN)
    files = unreviewed.images["file"]
    status = among(files, boxes["file"]).map({True: "boxed", False: "empty"})
    boxes = boxes[["file", "label", *XYXY, "confidence"]].assign(machine=True)
    labelled = Catalog(unreviewed.images.assign(status=status), boxes, unreviewed.tags)
    return labelled.where(~among(files, boxes.loc[~sure, "file"]))
