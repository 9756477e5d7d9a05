"""Assigning images to splits: whole cameras to trans, whole sequences to cis."""

from dataclasses import replace
from typing import Any

import pandas as pd

from trapline.data.cameras import Camera, Pin, recognise
from trapline.data.catalog import SPLITS, Catalog, among
from trapline.data.chance import draw
from trapline.data.data_set import UNKNOWN_CAMERA
from trapline.data.params import SplitParams
from trapline.data.roles import published_roles, role_by_hash
from trapline.errors import TraplineError

_BY_IMAGE = ("random", "random_70_15_15")
_ENOUGH_TO_SPARE = 5
"""With this many sequences in train, an empty cis split is given one."""


def assign_splits(catalog: Catalog, pins: list[Pin], params: SplitParams, seed: int) -> tuple[Catalog, dict[str, Any]]:
    """The catalog with `split` and `camera_id`, and what `splits.json` holds."""
    images = catalog.images
    published = published_roles(images)
    cameras = _cameras(images, pins, published, params)
    notes = [camera.note for camera in cameras.values() if camera.note]
    overruled = sorted(name for name, role in published.items() if cameras[name].role != role)
    if overruled:
        notes.append(f"cameras.csv overrules the published split for these cameras: {', '.join(overruled)}.")

    role = images["location"].map({name: camera.role for name, camera in cameras.items()})
    images = images.assign(camera_id=images["location"].map({name: camera.id for name, camera in cameras.items()}))
    kept = ~images["location"].isin(overruled) & (role.ne("cis") | (params.method == "sequences"))
    split = images["split"].where(kept)
    split = split.fillna(split.groupby(images["sequence"]).transform("first")).fillna(role.where(role.ne("cis")))
    catalog = replace(catalog, images=images.assign(split=split))
    if split.isna().any():
        catalog = replace(catalog, images=images.assign(split=split.fillna(_divide_cis(catalog, params, seed))))

    if params.boxed_only:
        catalog = catalog.where(catalog.images["status"].eq("boxed"))
    if params.max_images:
        catalog = capped(catalog, params.max_images, seed)
    if not catalog.images["split"].eq("train").any():
        raise TraplineError("No image is left for train. Give a camera with labels the role cis in cameras.csv.")
    return catalog, _summary(catalog, params, notes)


def _cameras(
    images: pd.DataFrame, pins: list[Pin], published: dict[str, str], params: SplitParams
) -> dict[str, Camera]:
    cameras = {name: Camera(name, role) for name, role in published.items()} | recognise(images, pins)
    names = sorted(images["location"].unique())
    if UNKNOWN_CAMERA in names:
        cameras[UNKNOWN_CAMERA] = Camera(UNKNOWN_CAMERA, "cis")
    unlisted = {name: Camera(name, role_by_hash(name, params)) for name in names if name not in cameras}
    if not any(camera.role == "cis" for camera in (cameras | unlisted).values()):
        unlisted = {name: Camera(name, "cis") for name in unlisted}
    return dict(sorted((cameras | unlisted).items()))


def _divide_cis(catalog: Catalog, params: SplitParams, seed: int) -> pd.Series:
    """The split of each image that has none. A sequence's draw depends on itself alone, so new data doesn't move it."""
    images = catalog.images[catalog.images["split"].isna()]
    unit = images["hash"] if params.method in _BY_IMAGE else images["camera_id"] + "/" + images["sequence_name"]
    units = pd.Index(unit.unique())
    chance = pd.Series([draw("cis", seed, name) for name in units.tolist()], units).sort_values()
    if params.method == "random_70_15_15":  # By rank, for the shares to be exact.
        chance = (chance.rank() - 0.5) / len(chance)
        params = params.model_copy(update={"cis_val": 0.15, "cis_test": 0.15})
    split = pd.Series("train", chance.index, "str")
    split[chance < params.cis_val] = "cis_val"
    if params.method == "odd_even":
        days = images["taken"].groupby(unit).min().dt.day.reindex(split.index)
        if days.isna().any():
            undated = images.loc[unit.isin(days.index[days.isna()]), "file"].iloc[0]
            raise TraplineError(f"{undated} has no date, which split.method odd_even needs. Use `sequences`.")
        split[days % 2 == 1] = "cis_test"
    else:
        split[chance >= 1 - params.cis_test] = "cis_test"

    boxes = catalog.fully_labelled().boxes[["file", "label"]]
    taught = pd.concat([boxes, catalog.tags.loc[~catalog.tags["label"].isin(boxes["label"].unique()), boxes.columns]])
    safe = taught.loc[among(taught["file"], catalog.images.loc[catalog.images["split"].eq("train"), "file"]), "label"]
    labels = taught[~taught["label"].isin(safe.unique())].merge(pd.DataFrame({"file": images["file"], "unit": unit}))
    labels = labels[["unit", "label"]].drop_duplicates()
    _keep_classes_in_train(split, labels)
    for name, order in (("cis_val", 1), ("cis_test", -1)):
        if (
            getattr(params, name)
            and params.method != "odd_even"
            and name not in {*split.unique(), *catalog.images["split"].unique()}
        ):
            _spare_one(split, name, labels, order)
    return unit.map(split)


def _keep_classes_in_train(split: pd.Series, labels: pd.DataFrame) -> None:
    for _, units in labels.groupby("label")["unit"]:
        if not split[units].eq("train").any():
            split[units.min()] = "train"


def _spare_one(split: pd.Series, name: str, labels: pd.DataFrame, order: int) -> None:
    """The labelled sequence that came nearest to being drawn, unless it is a class's last in train."""
    train = split.index[split.eq("train")][::order]
    labels = labels[labels["unit"].isin(train)]
    last = labels.drop_duplicates("label", keep=False)["unit"]
    spare = train[train.isin(labels["unit"]) & ~train.isin(last)]
    if len(train) >= _ENOUGH_TO_SPARE and len(spare):
        split[spare[0]] = name


def capped(catalog: Catalog, limit: int, seed: int) -> Catalog:
    """Takes from the classes in turn, and within a class from the cameras in turn.

    A sequence that was tagged as one is taken whole, as its animal may be in any frame. The last may pass the limit.
    """
    images, labels = catalog.images, catalog.labels
    first_label = labels.drop_duplicates("file").set_index("file")["label"]
    as_one = among(images["file"], labels.loc[labels["by_sequence"], "file"])
    whole = among(images["sequence"], images.loc[as_one, "sequence"])
    unit = images.groupby(["split", images["sequence"].where(whole), images["file"].mask(whole)], dropna=False).ngroup()
    rows = images[["split", "location"]].assign(
        label=images["file"].map(first_label).astype("str").fillna(""),
        useless=images["status"].eq("unreviewed") | catalog.unnamed,
        unboxed=images["status"].ne("boxed"),
        chance=[draw("cap", seed, each) for each in images["hash"].tolist()],
    )
    rows = rows.assign(unit=unit, frames=unit.map(unit.value_counts()), own_label=~as_one)
    rows = rows.loc[~rows.sort_values(["own_label", "chance"])["unit"].duplicated()].sort_values("chance")
    rows["visit"] = rows.groupby(["split", "useless", "label", "unboxed", "location"]).cumcount()
    rows = rows.sort_values(["unboxed", "visit", "chance"])
    rows["turn"] = rows.groupby(["split", "useless", "label"]).cumcount()
    rows = rows.sort_values(["useless", "turn", "unboxed", "chance"])
    before = rows.groupby("split")["frames"].cumsum() - rows["frames"]
    return catalog.where(unit.isin(rows.loc[before < limit, "unit"]))


def _summary(catalog: Catalog, params: SplitParams, notes: list[str]) -> dict[str, Any]:
    splits = {}
    for name in SPLITS:
        part = catalog.in_splits(name)
        splits[name] = {
            "images": len(part.images),
            "boxes": len(part.boxes),
            "tagged": int(part.images["status"].eq("tagged").sum()),
            "sequences": int(part.images["sequence"].nunique()),
            "cameras": sorted(set(part.images["location"].unique()) - {UNKNOWN_CAMERA}),
            "classes": part.boxes["label"].value_counts().sort_index().to_dict(),
            "tags": part.tags["label"].value_counts().sort_index().to_dict(),
        }
    if not (splits["trans_val"]["images"] or splits["trans_test"]["images"]):
        notes.append("No camera is held out, so there is no trans score: nothing shows how it does on a new camera.")
    if untaught := sorted(set(catalog.species) - {*splits["train"]["classes"], *splits["train"]["tags"]}):
        notes.append(f"These classes have no box or tag in train, so they can't be learnt: {', '.join(untaught)}.")
    if params.max_images:
        notes.append(f"Each split is cut to {params.max_images:,} images, by --quick or split.max_images.")
    if params.method in _BY_IMAGE:
        notes.append("The cis splits are random by image, so they share bursts with train and their scores flatter.")
    return {"method": params.method, "splits": splits, "notes": notes}


def describe_splits(summary: dict[str, Any]) -> str:
    lines = [
        f"{name:<11}{part['images']:>8,}{part['boxes']:>8,}{part['tagged']:>8,}{len(part['cameras']):>9,}"
        for name, part in summary["splits"].items()
    ]
    return "\n".join([f"{'images':>19}{'boxes':>8}{'tagged':>8}{'cameras':>9}", *lines, *summary["notes"]])
