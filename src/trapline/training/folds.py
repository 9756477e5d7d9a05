"""Cross-validation over cameras: each train and val image is shown to a model that never saw its camera."""

import pandas as pd
from sklearn.model_selection import GroupKFold

from trapline.data.catalog import Catalog
from trapline.errors import TraplineError
from trapline.progress import say
from trapline.training.recipe import Recipe


def deal_cameras(truth: Catalog, folds: int) -> list[list[str]]:
    """Groups of cameras with about as many images each."""
    cameras = truth.images["camera_id"]
    if cameras.nunique() < folds:
        raise TraplineError(
            f"params.yaml: split.folds is {folds}, but train and val have {cameras.nunique()} cameras. "
            "Lower it, or set it to 0."
        )
    return [sorted(set(cameras.iloc[rows])) for _, rows in GroupKFold(folds).split(cameras, groups=cameras)]


def out_of_fold(
    recipe: Recipe, groups: list[list[str]], boxed: Catalog, copies: Catalog, truth: Catalog
) -> pd.DataFrame:
    """Raw detections on `truth`. The model for a group learns from the other cameras of `boxed`, and their copies."""
    found = []
    for number, cameras in enumerate(groups, 1):
        say(f"Fold {number} of {len(groups)}")
        others = boxed.where(~boxed.images["camera_id"].isin(cameras))
        if not others.classes:
            raise TraplineError(
                f"params.yaml: with split.folds at {len(groups)}, one fold holds every box. Raise it, or set it to 0."
            )
        their_copies = copies.where(copies.images["source"].isin(others.images["file"]))
        unseen = truth.where(truth.images["camera_id"].isin(cameras))
        found.append(recipe.train(others, their_copies, unseen)[0].detections())
    return pd.concat(found, ignore_index=True)
