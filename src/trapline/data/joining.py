"""A table beside other labels: it gives the tags, cameras and sequences that they lack."""

import pandas as pd

from trapline.data.catalog import among
from trapline.data.formats import table, timelapse
from trapline.data.formats.contract import Labels
from trapline.data.layout import cameras_from_folders
from trapline.data.listing import Listing, folder_of
from trapline.data.meaning import says_empty
from trapline.data.params import IngestParams
from trapline.errors import TraplineError


def with_tags(boxed: Labels, listing: Listing, params: IngestParams) -> Labels | None:
    """Many surveys have boxes on a few images, and a table of tags for all. None if no table adds a label.

    The images that it adds are described by `fill_from_tables`.
    """
    inferred = boxed.marks["inferred"]
    stated, bare = boxed.marks.loc[~inferred, "file"], boxed.marks.loc[inferred, "file"]
    labelled = among(pd.Series(listing.images), stated).all()
    if labelled or not any(table.has_tags(found, params) for _, found in table.file_tables(listing)):
        return None
    tags = timelapse.read(listing, params) or table.read(listing, params)
    if tags is None:
        return None
    marks = tags.marks[~among(tags.marks["file"], stated)]
    empty = marks["label"].isin(list(filter(says_empty, marks["label"].dropna().unique())))
    marks_bare = among(marks["file"], bare)
    if (empty & marks_bare).all():
        return None
    unboxed = marks.loc[marks_bare & ~empty, "file"]
    # Where most of the animals have no box, the lack of one says nothing of any image.
    doubted = inferred & (among(boxed.marks["file"], unboxed) | (unboxed.nunique() > stated.nunique()))
    added = tags.images.loc[~among(tags.images["file"], boxed.images["file"]), ["file"]].drop_duplicates()
    return Labels.concat([Labels(boxed.images, boxed.marks[~doubted]), Labels(Labels.of(added, []).images, marks)])


def fill_from_tables(images: pd.DataFrame, listing: Listing, params: IngestParams) -> pd.DataFrame:
    """Labels that give every camera and sequence take from a table only which images show a person."""
    placed = images[["location", "sequence"]].notna().all(axis=None)
    for file, found in [] if placed and params.format else table.file_tables(listing):
        if placed and not table.shows_person(found, params).any():
            continue
        rows = Labels.of(table.describe_images(listing, file, found, params), []).images
        known = rows.groupby("file").first().reindex(images["file"]).set_index(images.index)
        images["shows_person"] = images["shows_person"].fillna(known["shows_person"])
        if placed:
            continue
        cameras = rows.dropna(subset="location").assign(location=lambda rows: rows["location"].str.lower())
        twice = cameras.drop_duplicates(["file", "location"])["file"].loc[lambda files: files.duplicated()]
        if len(twice):
            raise TraplineError(f"{found.path} gives {twice.iloc[0]} two cameras. Keep the right one.")
        images.loc[images["location"].isna() & known["location"].notna(), "cameras_from"] = file
        images["location"] = one_name_each(images["location"], known["location"])
        images["sequence"] = one_name_each(
            images["sequence"], known["sequence"], images["location"].fillna(""), known["location"].fillna("")
        )
        for column in ("frame", "taken", "split"):
            images[column] = images[column].fillna(known[column])
    return images


def one_name_each(
    ours: pd.Series, theirs: pd.Series, our_scope: pd.Series | str = "", their_scope: pd.Series | str = ""
) -> pd.Series:
    """`ours`, filled in from `theirs`. Two names that an image has are one camera's, or one sequence's.

    A name counts only within its scope. Where one of theirs is needed and spans several of ours, those are merged:
    apart, they could fall on both sides of a split.
    """
    shared = ours.notna() & theirs.notna()
    if not (shared.any() and ours.isna().any()):
        return ours.fillna(theirs)
    keys = pd.DataFrame({"ours": our_scope + "/" + ours, "theirs": their_scope + "/" + theirs, "name": ours})
    shared &= among(keys["theirs"], keys.loc[ours.isna(), "theirs"])
    pairs = keys[shared].drop_duplicates().sort_values("name", ignore_index=True)
    first = pairs.index.to_series()
    while True:
        least = first.groupby(pairs["theirs"]).transform("min").groupby(pairs["ours"]).transform("min")
        if least.eq(first).all():
            break
        first = least
    names = pairs["name"].iloc[first.tolist()].tolist()
    renamed = {
        side: keys[side].map(dict(zip(pairs[side].tolist(), names, strict=True))).astype("str")
        for side in ("ours", "theirs")
    }
    return renamed["ours"].fillna(ours).fillna(renamed["theirs"]).fillna(theirs)


def share_cameras_by_folder(images: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """Of boxes and tags together: a camera's folder passes the name that one of them gives it to the other's images."""
    location, own = images["location"], images["cameras_from"].eq("labels")
    if location.isna().all():
        return images
    folder = cameras_from_folders(images["file"].map(folder_of), labels.dropna().unique())

    def pairs(names: pd.Series) -> pd.DataFrame:
        return pd.DataFrame({"folder": folder, "name": names}).dropna().drop_duplicates()

    def only_name(names: pd.Series) -> pd.Series:
        return folder.map(dict(pairs(names).drop_duplicates("folder", keep=False).to_numpy().tolist())).astype("str")

    ours, theirs = location.where(own), location.mask(own)
    location = one_name_each(ours.fillna(only_name(ours).where(only_name(theirs).notna())), theirs)
    named = pairs(location)
    location = location.fillna(only_name(location))
    if len(named) and named["folder"].is_unique and named["name"].is_unique:  # So the other folders are cameras too.
        location = location.fillna(folder)
    source = images["cameras_from"].mask(images["location"].isna() & location.notna(), "folders")
    return images.assign(location=location, cameras_from=source)
