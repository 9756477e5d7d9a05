"""Response time: from one decoded picture to its boxes."""

import statistics
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.evaluation.sampling import spread
from trapline.inference.detector import Detector

_ENOUGH_SECONDS = 10


def response_ms(detector: Detector, pictures: Iterable[np.ndarray]) -> float:
    """The median, which the first, cold pass doesn't sway. A slow model is given fewer of the pictures."""
    seconds: list[float] = []
    for picture in pictures:
        started = time.perf_counter()
        detector.detect([picture])
        seconds.append(time.perf_counter() - started)
        if sum(seconds) > _ENOUGH_SECONDS:
            break
    return round(1000 * statistics.median_low(seconds), 1)


def time_model(model: Path, catalog: Catalog, pictures: Pictures, count: int, seed: int) -> float:
    """On the same pictures for every model, and with no store, whose features and proposals a new picture lacks."""
    detector, files = Detector.load(model), spread(catalog.images, seed)["file"][:count]
    return response_ms(detector, (pictures.read(file, detector.manifest.max_side) for file in files))
