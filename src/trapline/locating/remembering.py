"""What a finder saw in each picture, kept in the store so that no picture is searched twice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd

from trapline.data.detections import Found, detections_table
from trapline.data.labels import Category, category
from trapline.data.pictures import Pictures
from trapline.files import digest
from trapline.progress import progress
from trapline.store import Store

Loaded = tuple[Callable[[Sequence[np.ndarray]], list[Found]], Sequence[str]]
"""What searches pictures, and the labels that it gives chances for."""
_CATEGORIES = get_args(Category)
_BATCH = 4


@dataclass(frozen=True)
class Remembered:
    """A model that is loaded, or trained, only if the store lacks one of its results."""

    name: str
    key: str
    """Names all but the picture that a result depends on."""
    max_side: int | None
    load: Callable[[], Loaded]

    def search(self, files: list[str], pictures: Pictures, store: Store) -> pd.DataFrame:
        """The detections table, with categories in place of species: naming those is left to the tags."""
        keys = {file: digest("found 1", self.key, self.max_side, pictures.encoded(file)) for file in files}
        stored = {file: data for file, key in keys.items() if (data := store.get(key)) is not None}
        if missing := [file for file in files if file not in stored]:
            detect, labels = self.load()
            belongs = np.array([[category(label) == each for each in _CATEGORIES] for label in labels])
            with progress(None, f"Finding boxes with {self.name}", total=len(missing)) as bar:
                for start in range(0, len(missing), _BATCH):
                    batch = missing[start : start + _BATCH]
                    results = detect([pictures.read(file, self.max_side) for file in batch])
                    for file, found in zip(batch, results, strict=True):
                        rows = np.column_stack([found.xyxy_norm, found.confidence, found.probabilities @ belongs])
                        stored[file] = rows.astype(np.float32).tobytes()
                        store.put(keys[file], stored[file])
                    bar.update(len(batch))
        tables = (np.frombuffer(stored[file], np.float32).reshape(-1, 5 + len(_CATEGORIES)) for file in files)
        found_in_each = [Found(rows[:, :4], rows[:, 4], rows[:, 5:], np.arange(len(rows))) for rows in tables]
        return detections_table(files, found_in_each, _CATEGORIES)
