"""One folder's labels: telling its format, and settling each image's camera and published split."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from trapline.data.catalog import among
from trapline.data.formats import camtrap_dp, coco, folders, table, timelapse, voc, wildlife_insights, yolo
from trapline.data.formats.contract import Labels
from trapline.data.joining import fill_from_tables, share_cameras_by_folder, with_tags
from trapline.data.layout import cameras_at_level, cameras_from_folders
from trapline.data.listing import Listing
from trapline.data.params import IngestParams
from trapline.errors import TraplineError

UNKNOWN_CAMERA = "(unknown)"
"""Stands for every camera that the data doesn't tell apart. It is never held out."""

_FORMATS: dict[str, Callable[[Listing, IngestParams], Labels | None]] = {
    module.__name__.rpartition(".")[2]: module.read
    for module in (camtrap_dp, wildlife_insights, coco, voc, yolo, timelapse, table, folders)
}
"""In the order they are tried."""
_WITH_BOXES = ("coco", "voc", "yolo")
_WITHOUT_CAMERA_TABLE = ("camtrap_dp", "wildlife_insights", "timelapse", "table")


@dataclass(frozen=True)
class DataSet:
    listing: Listing
    images: pd.DataFrame
    """One row a file. Besides a format's columns: format, cameras_from, listed, in_two_splits, left_out, and
    `joined`, where boxes and a table of tags are read together."""
    marks: pd.DataFrame


def read_data_set(root: Path, params: IngestParams, masks: bool = False) -> DataSet:
    """Opens no image. Only training has a use for `masks`."""
    listing, formats = Listing(root), _FORMATS | {"coco": partial(coco.read, masks=masks)}
    for name in [params.format] if params.format else formats:
        labels = formats[name](listing, params)
        if labels is not None and len(labels.images):
            break
    else:
        raise TraplineError(_no_labels(listing, params))

    joined = with_tags(labels, listing, params) if not params.format and name in _WITH_BOXES else None
    labels, described = (joined, f"{name} and a table of tags") if joined else (labels, name)
    images = _one_row_each(labels.images)
    images["cameras_from"] = pd.Series("labels", images.index, "str").where(images["location"].notna())
    if name not in _WITHOUT_CAMERA_TABLE:
        images = fill_from_tables(images, listing, params)
    if joined:
        images = share_cameras_by_folder(images, labels.marks["label"])
    unlisted = pd.Series(listing.images, dtype="str")
    unlisted = Labels.of({"file": unlisted[~among(unlisted, images["file"])]}, []).images
    images = pd.concat([images.assign(listed=True), unlisted.assign(listed=False, in_two_splits=False)])
    left_out = among(images["file"], pd.Series(listing.left_out)).to_numpy()
    images = images.assign(format=described, joined=joined is not None, left_out=left_out)
    return DataSet(listing, images.reset_index(drop=True), labels.marks)


def _no_labels(listing: Listing, params: IngestParams) -> str:
    if not listing.images:
        return f"{listing.root} holds no JPEG or PNG image and no labels. Give the folder that holds both."
    for _, found in table.file_tables(listing):
        if not len(found.cells):
            return f"{listing.root} has no labels: {found.path.name} has a header but no rows. Export it again."
        if params.format in (None, "table"):
            return (
                f"{listing.root} has no labels: {found.path.name} lists files, but has no column "
                f"'{params.species_column or 'species'}'. If one of {', '.join(found.header)} holds the species, "
                "name it with --set ingest.species_column=NAME."
            )
    return (
        f"{listing.root} has {len(listing.images):,} images but no {params.format or 'labels that trapline reads'}"
        f"{' labels' if params.format else ''}. Put COCO JSON, YOLO or VOC files, or a table with the columns file and "
        "species, inside it. If its folders are named by species, add --set ingest.format=folders. "
        "To find animals in unlabelled photos, use `trapline predict`."
    )


def _one_row_each(images: pd.DataFrame) -> pd.DataFrame:
    """An image listed under two splits is trained on if either is train, so that it is never scored as unseen."""
    repeated = images["file"].duplicated(keep=False)
    again = images[repeated].sort_values("split", key=lambda split: split.ne("train"), kind="stable").groupby("file")
    merged = again.first().assign(in_two_splits=again["split"].nunique() > 1).reset_index()
    return pd.concat([images[~repeated].assign(in_two_splits=False), merged], ignore_index=True)


def settle_cameras(images: pd.DataFrame, labels: pd.Series, params: IngestParams) -> pd.DataFrame:
    """One source names all of a data set's cameras: two sources would give one camera two names."""
    folder = images["file"].str.replace(r"/?[^/]*$", "", regex=True)
    unknown = images.assign(location=UNKNOWN_CAMERA, cameras_from=pd.Series(index=images.index, dtype="str"))
    if params.cameras == "unknown":
        return unknown
    if params.camera_level:
        found = cameras_at_level(folder, labels.dropna().unique(), params.camera_level)
        return images.assign(location=found, cameras_from="folders")
    if params.cameras == "auto" and images["location"].notna().any():
        return images
    if params.cameras != "serial":
        found = cameras_from_folders(folder.where(images["listed"], ""), labels.dropna().unique())
        if found.notna().any():
            return images.assign(location=found, cameras_from="folders")
    if params.cameras != "folder" and images["serial"].notna().any():
        return images.assign(location=images["serial"], cameras_from="EXIF serial numbers")
    if settle_split(images, params).notna().any():
        return unknown
    return unknown.assign(location=unknown["cameras_from"])


def settle_split(images: pd.DataFrame, params: IngestParams) -> pd.Series:
    """A published `val` or `test` is called trans only if its cameras are known and none of them is in train."""
    split = images["split"].copy()
    names = set(split.dropna().unique())
    if not params.published_split or names <= {"train"} or names <= {"val", "test"}:
        return pd.Series(index=images.index, dtype="str")
    camera = images["location"].str.casefold()
    seen = among(camera, camera[split.isin(["train", "cis_val", "cis_test"])]) | camera.eq(UNKNOWN_CAMERA)
    for part in ("val", "test"):
        rows = split.eq(part)
        split[rows] = f"{'cis' if (seen & camera.notna())[rows].any() else 'trans'}_{part}"
    trans = split.str.startswith("trans", na=False)
    split = split.mask(trans & camera.eq(UNKNOWN_CAMERA), split.str.replace("trans", "cis"))
    # Where test is cis and shares a camera with a val that looked trans, that camera is on both sides.
    if among(
        camera[images["split"].isin(["val", "test"]) & trans], camera[split.str.startswith("cis", na=False)]
    ).any():
        split = split.mask(images["split"].isin(["val", "test"]), "cis_" + images["split"])
    return split
