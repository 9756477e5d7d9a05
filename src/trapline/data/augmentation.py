"""Varied copies of the train images, more of them for rare classes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY
from trapline.data.catalog import Catalog
from trapline.data.chance import draw
from trapline.data.decoding import encode_jpeg
from trapline.data.inspection import in_threads
from trapline.data.masks import MASK, masks_of, reframed
from trapline.data.params import AugmentParams
from trapline.data.pictures import Pictures, pack_pictures
from trapline.data.transforms import vary
from trapline.files import digest
from trapline.progress import progress, say


def plan_copies(catalog: Catalog, params: AugmentParams, seed: int) -> pd.DataFrame:
    """The `file` and `copy` number of each copy to make.

    Every possible copy has a place in one queue, from its image's hash and its class's weight, and the front is taken.
    So the total is exact, and new images change only the few copies near the cut.
    """
    train = catalog.where(catalog.images["split"].eq("train") & catalog.images["status"].eq("boxed"))
    images, labels = train.images, train.boxes[["file", "label"]].drop_duplicates()
    rarest = labels.groupby("label")["file"].transform("size").groupby(labels["file"]).min()
    weight = images["file"].map(rarest).to_numpy(float) ** -params.rare_weight
    chance = np.array([draw("augment", seed, each) for each in images["hash"].tolist()])
    place = (np.arange(params.max_copies) + chance[:, None]) / weight[:, None]

    wanted = round(params.copies * len(images)) if params.total is None else max(0, params.total - len(images))
    if wanted > place.size:
        say(f"augment.max_copies allows only {place.size:,} of the {wanted:,} copies asked for.")
    rows, copies = np.divmod(np.sort(np.argsort(place, axis=None, kind="stable")[:wanted]), params.max_copies)
    return pd.DataFrame({"file": images["file"].iloc[rows].array, "copy": copies + 1})


def write_copies(catalog: Catalog, pictures: Pictures, params: AugmentParams, seed: int, out: Path) -> Catalog:
    """Pack the copies into `out`, and return their catalog."""
    plan = plan_copies(catalog, params, seed)
    images = plan.merge(catalog.images, on="file")
    images = images.assign(source=images["file"], file=images["file"] + "~" + images["copy"].astype("str") + ".jpg")
    boxes = images[["file", "source"]].merge(catalog.boxes.rename(columns={"file": "source"}), on="source")
    rows_of, xyxy_norm = boxes.groupby("file").indices, boxes[XYXY].to_numpy(float, copy=True)
    hashes, masks = [], masks_of(boxes)

    def make(job: tuple[str, str, str, int]) -> tuple[str, bytes, np.ndarray, np.ndarray]:
        file, source, source_hash, copy = job
        rng = np.random.default_rng(int(digest(source_hash, copy, seed), 16))
        picture, moved, matrix = vary(pictures.read(source), xyxy_norm[rows_of[file]], params, rng)
        return file, encode_jpeg(picture), moved, matrix

    def made() -> Iterator[tuple[str, bytes]]:
        jobs = images[["file", "source", "hash", "copy"]].itertuples(index=False)
        for file, data, moved, matrix in progress(in_threads(make, jobs), "Augmenting", total=len(images)):
            for row, box in zip(rows_of[file], moved, strict=True) if masks else ():
                masks[row] = (mask := masks[row]) and reframed(mask, xyxy_norm[row], box, matrix)
            xyxy_norm[rows_of[file]] = moved
            hashes.append(digest(data))
            yield file, data

    pack_pictures(made(), out)
    boxes[XYXY] = xyxy_norm
    if masks:
        boxes[MASK] = pd.array(masks, dtype="str")
    images = images.assign(hash=pd.array(hashes, dtype="str")).drop(columns="copy")
    return Catalog(images, boxes.drop(columns="source"), catalog.tags.iloc[:0])
