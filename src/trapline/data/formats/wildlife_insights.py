"""A Wildlife Insights download: `images.csv`, `deployments.csv` and, for a sequence project, `sequences.csv`."""

import re

import pandas as pd

from trapline.data.catalog import among
from trapline.data.formats.contract import EMPTY, UNKNOWN, Labels
from trapline.data.labels import category
from trapline.data.listing import Listing, folder_of, name_of
from trapline.data.params import IngestParams
from trapline.data.tables import Table, read_table
from trapline.data.times import parse_times


def read(listing: Listing, params: IngestParams) -> Labels | None:
    parts = []
    for file in listing.ending(".csv"):
        if re.fullmatch(r"images(_\w+)?\.csv", name_of(file).lower()):
            table = read_table(listing.root / file, ["deployment_id"])
            if table and table.has("wi_taxon_id", "is_blank", "identified_by", "project_id"):
                parts.append(_read_images(listing, file, table, params))
    return Labels.concat(parts)


def _read_images(listing: Listing, file: str, table: Table, params: IngestParams) -> Labels:
    deployment = place = table.column("deployment_id")
    if deployments := _beside(listing, file, "deployments.csv"):
        places = dict(zip(deployments.column("deployment_id"), deployments.column("placename"), strict=True))
        place = deployment.map(places).fillna(deployment)
    images = pd.DataFrame(
        {
            "file": _files(listing, file, table),
            "location": place,
            "sequence": table.column("sequence_id"),
            "taken": parse_times(table.column("timestamp"), table.path, params.date_order),
        }
    ).dropna(subset="file")
    if sequences := _beside(listing, file, "sequences.csv"):
        tags = pd.DataFrame({"sequence": sequences.column("sequence_id"), "label": _labels(sequences)}).dropna()
        if len(tags):
            return Labels.of(images, images.merge(tags, on="sequence").assign(by_sequence=True))
    return Labels.of(images, images.assign(label=_labels(table)).dropna(subset="label"))


def _beside(listing: Listing, file: str, name: str) -> Table | None:
    found = [other for other in listing.named(name) if folder_of(other) == folder_of(file)]
    return read_table(listing.root / found[0], ["deployment_id", "sequence_id"]) if found else None


def _files(listing: Listing, file: str, table: Table) -> pd.Series:
    """`location` is the image's URL. Downloaded, the file has that URL's name; uploaded, it had `filename`."""
    downloaded = table.column("location").str.replace(r"\?.*", "", regex=True).str.replace(r"^.*/", "", regex=True)
    present = pd.Series(list(map(name_of, listing.images)), dtype="str")
    names = downloaded.where(among(downloaded, present), table.column("filename")).fillna(downloaded).dropna()
    deployments = table.column("deployment_id").fillna("")[names.index]
    files = pd.Series(listing.locate(names, file, deployments), index=names.index, dtype="str")
    # Every card has an IMG_0001.JPG, so those that are absent, or claimed twice, must not become one image.
    claimed_twice = deployments.groupby(files).transform("nunique") > 1
    own = [f"/{deployment}/" in f"/{found}" for deployment, found in zip(deployments, files, strict=True)]
    return files.mask(claimed_twice & ~pd.Series(own, index=files.index), deployments + "/" + names)


def _labels(table: Table) -> pd.Series:
    """Missing where no person has reviewed the row. What is named above species level is coarse."""
    species = table.column("genus") + " " + table.column("species")
    labels = table.column("common_name").fillna(species)
    if table.has("species"):
        animals = [label for label in labels.dropna().unique() if category(label) == "animal"]
        labels = labels.mask(labels.isin(animals) & table.column("species").isna(), UNKNOWN)
    name = table.column("common_name").str.lower()
    labels = labels.mask(table.flags("is_blank") | name.eq("blank"), EMPTY)
    return labels.mask(table.column("identified_by").str.lower().eq("computer vision") | name.eq("no cv result"))
