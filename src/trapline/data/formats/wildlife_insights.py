"""A Wildlife Insights download: `images.csv`, `deployments.csv` and, for a sequence project, `sequences.csv`."""

from collections.abc import Iterator

import pandas as pd

from trapline.data.catalog import among
from trapline.data.formats.contract import EMPTY, Labels
from trapline.data.listing import Listing, folder_of, name_of, without_suffix
from trapline.data.params import IngestParams
from trapline.data.tables import Table, read_table
from trapline.data.times import parse_times
from trapline.progress import say

_ID_LENGTH = 32
"""Its own ids are UUIDs. A shorter one came with a batch upload, and could be any file's name."""


def read(listing: Listing, params: IngestParams) -> Labels | None:
    folders = sorted({folder_of(file) for file in listing.ending(".csv") if name_of(file).lower().startswith("images")})
    return Labels.concat(part for folder in folders for part in _read_download(listing, folder, params))


def _tables(listing: Listing, folder: str, kind: str) -> Iterator[Table]:
    """A large download has several of a kind, such as `images_2003124.csv`."""
    for file in listing.ending(".csv"):
        if folder_of(file) == folder and name_of(file).lower().startswith(kind):
            yield from filter(None, [read_table(listing.root / file, ["deployment_id", "sequence_id"])])


def _read_download(listing: Listing, folder: str, params: IngestParams) -> Iterator[Labels]:
    for table in _tables(listing, folder, "images"):
        if not (table.has("deployment_id") and table.has("wi_taxon_id", "is_blank", "identified_by", "project_id")):
            continue
        deployment = table.column("deployment_id")
        places: dict[str, str] = {}
        for deployments in _tables(listing, folder, "deployments"):
            places.update(zip(deployments.column("deployment_id"), deployments.column("placename"), strict=True))
        place = deployment.map(places).astype("str")
        if unplaced := deployment[place.isna()].nunique():
            say(
                f"{table.path}: no deployments.csv beside it gives a placename for {unplaced:,} deployments, so each "
                "counts as a camera. If two were at one place, the trans scores will flatter."
            )
        place = place.fillna(deployment)
        images = pd.DataFrame(
            {
                "file": _files(listing, f"{folder}/{table.path.name}".lstrip("/"), table, place),
                "location": place,
                "sequence": table.column("sequence_id"),
                "taken": parse_times(table.column("timestamp"), table.path, params.date_order),
            }
        ).dropna(subset="file")
        # Only sequence projects have sequences, and there every identification is of the whole sequence.
        marks = images[["file"]].join(_identifications(table))
        if images["sequence"].notna().any() and (sequences := list(_tables(listing, folder, "sequences"))):
            tags = pd.concat(map(_identifications, sequences)).dropna(subset="sequence")
            rest = marks[~among(marks["sequence"], tags["sequence"])]
            marks = pd.concat([rest, images[["file", "sequence"]].drop_duplicates().merge(tags)])
        yield Labels.of(images, marks.assign(by_sequence=marks["sequence"].notna()).dropna(subset="label"))


def _files(listing: Listing, file: str, table: Table, places: pd.Series) -> pd.Series:
    """`location` is the image's URL. Downloaded, the file is named for that or its id; uploaded, it had `filename`."""
    in_url = table.column("location").str.replace(r"\?.*", "", regex=True).str.replace(r"^.*/", "", regex=True)
    present = {without_suffix(name): name for name in map(name_of, listing.images)}
    by_url, by_id = in_url.str.replace(r"\.[^.]*$", "", regex=True), table.column("image_id")
    names = by_url.map(present).astype("str").fillna(by_id.where(by_id.str.len() >= _ID_LENGTH).map(present))
    names = names.fillna(table.column("filename")).fillna(in_url).dropna()
    deployments = table.column("deployment_id")
    as_folders = deployments.isin(list(filter(listing.has_folder, deployments.dropna().unique())))
    by_place = places.isin(list(filter(listing.has_folder, places.dropna().unique())))
    hints = deployments.mask(by_place & ~as_folders, places).fillna("")[names.index]
    return pd.Series(listing.locate(names, file, hints), index=names.index, dtype="str")


def _identifications(table: Table) -> pd.DataFrame:
    """The label is missing where no person has reviewed the row."""
    name, species = table.column("common_name"), table.column("species")
    genus = table.column("genus")
    labels = name.fillna(genus + " " + species).fillna(genus).fillna(table.column("family"))
    labels = labels.mask(table.flags("is_blank") | name.str.lower().eq("blank"), EMPTY)
    by_machine = table.column("identified_by").str.lower().eq("computer vision") | name.str.lower().eq("no cv result")
    coarse = (species.isna() | species.str.fullmatch(r"spp?\.?")) & table.has("species")
    return pd.DataFrame({"sequence": table.column("sequence_id"), "label": labels.mask(by_machine), "coarse": coarse})
