"""Which images a model is scored on."""

from dataclasses import replace

import pandas as pd

from trapline.data.catalog import SPLITS, TRANS_SPLITS, VAL_SPLITS, Catalog, among
from trapline.evaluation.sightings import tagged_by_sequence
from trapline.files import digest
from trapline.models.manifest import Manifest

CROSS_VAL = "cross_val"
"""Train and val images, each looked at by a model that never saw its camera."""


def reviewed(catalog: Catalog) -> Catalog:
    return catalog.where(catalog.images["status"] != "unreviewed")


def scored_images(catalog: Catalog, manifest: Manifest, max_train: int, seed: int) -> tuple[Catalog, list[str]]:
    """The images, and a sentence for each kind that is left out."""
    catalog = reviewed(catalog.in_splits(*SPLITS))
    images, notes = catalog.images, []
    familiar = seen_trans_images(images, manifest)
    if familiar.any():
        cameras = ", ".join(sorted(images.loc[familiar, "location"].unique()))
        notes.append(f"Left out of the trans scores, because the model was trained on them: cameras {cameras}.")
    # Ordered by the pictures' own hashes, so that new cards change few of the chosen.
    train = images[images["split"] == "train"]
    as_one = train["sequence"].where(tagged_by_sequence(catalog), train["file"])
    order = train["hash"].groupby(as_one).transform("first").map(lambda picture: digest(seed, picture))
    spare = order.sort_values(kind="stable").index[max_train:]
    scored = only(catalog, ~familiar & ~images.index.isin(spare))
    if len(spare):
        kept = (scored.images["split"] == "train").sum()
        notes.append(f"The train scores are of {kept:,} of its {len(train):,} images, chosen at random.")
    return scored, notes


def only(truth: Catalog, keep: pd.Series) -> Catalog:
    """The images that `keep` marks, less any part of a sequence that was tagged as one: its animal may be elsewhere."""
    as_one, sequence = tagged_by_sequence(truth), truth.images["sequence"]
    return truth.where(keep & ~(as_one & among(sequence, sequence[as_one & ~keep])))


def cross_validated(catalog: Catalog, folds: list[list[str]]) -> Catalog:
    """The train and val images of the folds' cameras, as the one split `CROSS_VAL`."""
    catalog = reviewed(catalog.in_splits("train", *VAL_SPLITS))
    catalog = catalog.where(catalog.images["camera_id"].isin([camera for fold in folds for camera in fold]))
    return replace(catalog, images=catalog.images.assign(split=CROSS_VAL))


def seen_trans_images(images: pd.DataFrame, manifest: Manifest) -> pd.Series:
    """Marks the images of trans splits whose camera the model was trained on."""
    seen = [camera for camera in images["camera_id"].dropna().unique() if manifest.trained_on(camera)]
    return images["split"].isin(TRANS_SPLITS) & images["camera_id"].isin(seen)
