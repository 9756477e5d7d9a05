"""Running a model over images of the catalog."""

import pandas as pd

from trapline.data.detections import detections_table
from trapline.data.pictures import Pictures
from trapline.inference.detector import Detector
from trapline.inference.sequences import pool_over_sequences
from trapline.progress import progress


def detect_images(detector: Detector, pictures: Pictures, images: pd.DataFrame, doing: str) -> pd.DataFrame:
    """The detections table for some rows of `Catalog.images`."""
    manifest, files, step = detector.manifest, images["file"].tolist(), detector.runtime.batch_size
    found = []
    with progress(None, doing, total=len(files)) as bar:
        for start in range(0, len(files), step):
            batch = [pictures.read(file, manifest.max_side) for file in files[start : start + step]]
            found += detector.detect(batch)
            bar.update(len(batch))
    detections = detections_table(files, found, manifest.labels)
    return pool_over_sequences(detections, images.set_index("file")["sequence"], manifest)
