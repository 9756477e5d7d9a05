"""More looks at the same val images, for a model with a crop graph.

Any rounding moves a box by a pixel or two, which gives another crop and another opinion of it. On a hundred images
that moves the score by more than the gate allows, in either direction. Shifted copies average some of that out.
"""

import numpy as np

from trapline.data.catalog import Catalog, among
from trapline.data.pictures import Pictures
from trapline.evaluation.scores import MIN_BOXES

MOST_LOOKS = 4
_MARK = "/"
"""No file's name ends in it."""


def with_nudged_copies(truth: Catalog, most: int) -> Catalog:
    """As many copies as fit, of the images with no rare class: copies must not make one seem well sampled.

    A copy keeps its boxes, since it moves by a few thousandths of its width.
    """
    labels, copies = truth.labels, []
    rare = labels.loc[labels.groupby("label")["file"].transform("size") < MIN_BOXES, "file"]
    common = truth.where(~among(truth.images["file"], rare))
    for look in range(1, min(most // max(len(truth.images), 1), MOST_LOOKS)):
        images, boxes, tags = (
            table.assign(file=table["file"].astype("str") + _MARK * look)
            for table in (common.images, common.boxes, common.tags)
        )
        copies.append(Catalog(images.assign(sequence=images["sequence"] + _MARK * look), boxes, tags))
    return Catalog.concat(truth, *copies)


class NudgedPictures(Pictures):
    def __init__(self, pictures: Pictures) -> None:
        self.pictures = pictures

    def read(self, file: str, max_side: int | None = None) -> np.ndarray:
        picture = self.pictures.read(original := file.rstrip(_MARK), max_side)
        return np.roll(picture, (len(file) - len(original),) * 2, axis=(0, 1))
