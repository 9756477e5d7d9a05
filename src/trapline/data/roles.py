"""Choosing which cameras to hold out."""

import numpy as np
import pandas as pd

from trapline.data.catalog import TRANS_SPLITS, Catalog
from trapline.data.chance import draw
from trapline.data.data_set import UNKNOWN_CAMERA
from trapline.data.params import SplitParams

ROLES = ("cis", *TRANS_SPLITS)
"""From the least held out to the most."""
CAMERAS_NEEDED = {"trans_test": 3, "trans_val": 4}
"""To hold one out and still train on two."""
_TRIALS = 200


def published_roles(images: pd.DataFrame) -> dict[str, str]:
    published = images.loc[images["split"].notna(), ["location", "split"]].drop_duplicates()
    rank = published["split"].map(lambda split: ROLES.index(split) if split in ROLES else 0)
    return {location: ROLES[most] for location, most in rank.groupby(published["location"]).max().items()}


def role_by_hash(camera_id: str, params: SplitParams) -> str:
    chance = draw("camera", camera_id)
    if chance < params.trans_val:
        return "trans_val"
    return "trans_test" if chance < params.trans_val + params.trans_test else "cis"


def choose_roles(catalog: Catalog, pinned: dict[str, str], params: SplitParams, seed: int) -> dict[str, str]:
    """Every camera's role. The new ones fill the held-out shares, at the least cost to the classes in train."""
    published = published_roles(catalog.images)
    cameras = sorted(catalog.images["location"].unique())
    settled = {**published, **pinned, UNKNOWN_CAMERA: "cis"}
    roles = np.array([settled.get(camera, "cis") for camera in cameras], dtype=object)
    new = np.flatnonzero([camera not in settled for camera in cameras])
    # A published split doesn't count towards the shares, or a survey added beside it might get no trans camera.
    ours = np.array([camera not in published and camera != UNKNOWN_CAMERA for camera in cameras])
    wanted: list[str] = []
    for role, needed in CAMERAS_NEEDED.items():
        share = getattr(params, role)
        if share and ours.sum() >= needed:
            wanted += [role] * (max(1, round(share * ours.sum())) - int((roles[ours] == role).sum()))
    wanted = wanted[: max(0, min(len(new), int((roles == "cis").sum()) - 2))]
    if wanted:
        counts, rng = _label_counts(catalog, cameras), np.random.default_rng(seed)
        trials = (_hold_out(roles, rng.permutation(new), rng.permutation(wanted), counts) for _ in range(_TRIALS))
        roles = min(trials, key=lambda trial: _cost(trial, ours, counts, params))
    return {camera: str(role) for camera, role in zip(cameras, roles, strict=True) if camera != UNKNOWN_CAMERA}


def _label_counts(catalog: Catalog, cameras: list[str]) -> np.ndarray:
    """Cameras × classes: the sequences that teach each class."""
    labels = pd.concat(table[["file", "label"]] for table in (catalog.fully_labelled().boxes, catalog.tags))
    seen = labels.merge(catalog.images[["file", "location", "sequence"]]).drop_duplicates(["sequence", "label"])
    counts = seen.groupby(["location", "label"]).size().unstack(fill_value=0)
    return counts.reindex(cameras, fill_value=0).to_numpy()


def _hold_out(roles: np.ndarray, candidates: np.ndarray, wanted: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """In the order given, passing over any camera that is the last in train to show a class, while others remain."""
    roles, left = roles.copy(), counts[roles == "cis"].sum(axis=0)
    spare: list[int] = []
    needed: list[int] = []
    for camera in candidates:
        if len(spare) == len(wanted):
            break
        if ((counts[camera] == left) & (left > 0)).any():
            needed.append(camera)
        else:
            spare.append(camera)
            left = left - counts[camera]
    roles[(spare + needed)[: len(wanted)]] = wanted.tolist()
    return roles


def _cost(roles: np.ndarray, ours: np.ndarray, counts: np.ndarray, params: SplitParams) -> tuple[int, float]:
    """The classes lost to train, and then how far each hold-out is from its share of every class."""
    lost = int((counts[roles == "cis"].sum(axis=0) == 0).sum())
    total, distance = counts[ours].sum(axis=0), 0.0
    for role in TRANS_SPLITS:
        held, share = counts[ours & (roles == role)].sum(axis=0), getattr(params, role)
        by_class = np.abs(np.sqrt(held / np.maximum(total, 1)) - np.sqrt(share)).sum() / max(len(total), 1)
        distance += by_class + abs(held.sum() / max(total.sum(), 1) - share)
    return lost, distance
