"""Which images a model is scored on."""

import pandas as pd

from trapline.data.catalog import SPLITS, TRANS_SPLITS, Catalog
from trapline.files import digest
from trapline.models.manifest import Manifest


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
    # Ordered by each picture's own hash, so that new cards change few of the chosen.
    train = images.loc[images["split"] == "train", "hash"].map(lambda picture: digest(seed, picture))
    spare = train.sort_values(kind="stable").index[max_train:]
    if len(spare):
        notes.append(f"The train scores are of {max_train:,} of its {len(train):,} images, chosen at random.")
    return catalog.where(~familiar & ~images.index.isin(spare)), notes


def seen_trans_images(images: pd.DataFrame, manifest: Manifest) -> pd.Series:
    """Marks the images of trans splits whose camera the model was trained on."""
    seen = [camera for camera in images["camera_id"].dropna().unique() if manifest.trained_on(camera)]
    return images["split"].isin(TRANS_SPLITS) & images["camera_id"].isin(seen)
