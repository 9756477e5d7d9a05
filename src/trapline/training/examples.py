"""From the catalog to what a network learns from."""

import numpy as np

from trapline.data.boxes import XYXY
from trapline.data.catalog import Catalog
from trapline.data.masks import masks_of
from trapline.models.network import Example


def training_examples(catalog: Catalog, classes: list[str], augmented: bool = False) -> list[Example]:
    """The images whose labels are all boxed: an animal with no box would be taught as background."""
    catalog = catalog.fully_labelled()
    xyxy_norm = catalog.boxes[XYXY].to_numpy(np.float32)
    class_ids = catalog.boxes["label"].map({label: index for index, label in enumerate(classes)}).to_numpy(np.int64)
    rows_of = catalog.boxes.groupby("file").indices
    none, images = np.empty(0, int), catalog.images[["file", "sequence", "location", "night"]]
    masks, examples = masks_of(catalog.boxes), []
    for file, sequence, camera, night in images.itertuples(index=False):
        rows = rows_of.get(file, none)
        own = tuple(masks[row] for row in rows) if masks else ()
        examples.append(Example(file, xyxy_norm[rows], class_ids[rows], sequence, augmented, camera, night, own))
    return examples
