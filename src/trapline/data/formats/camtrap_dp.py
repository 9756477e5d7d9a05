"""Camtrap DP 1.0: `datapackage.json` with tables of deployments, media and observations."""

from typing import Any

import numpy as np
import pandas as pd

from trapline.data.boxes import xywh_to_xyxy
from trapline.data.catalog import among
from trapline.data.formats.contract import EMPTY, UNKNOWN, Labels, corners
from trapline.data.listing import Listing
from trapline.data.params import IngestParams
from trapline.data.tables import Table, read_table
from trapline.data.times import parse_times
from trapline.errors import TraplineError
from trapline.files import read_json

_TYPES = {"blank": EMPTY, "unknown": UNKNOWN, "human": "human", "vehicle": "vehicle"}


def read(listing: Listing, params: IngestParams) -> Labels | None:
    packages = ((file, read_json(listing.root / file)) for file in listing.named("datapackage.json"))
    return Labels.concat(
        _read_package(listing, file, package, params)
        for file, package in packages
        if any(resource.get("name") == "observations" for resource in _entries(package, "resources"))
    )


def _entries(package: Any, key: str) -> list[dict[str, Any]]:
    entries = package.get(key) if isinstance(package, dict) else None
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _table(listing: Listing, file: str, package: Any, name: str) -> Table:
    path = next((str(r.get("path")) for r in _entries(package, "resources") if r.get("name") == name), f"{name}.csv")
    [found] = listing.locate([path], file)
    table = read_table(listing.root / found, ["deploymentID"]) if found in listing else None
    if table is None:
        raise TraplineError(f"{listing.root / file} needs {path}, with a column deploymentID. Export it again.")
    return table


def _read_package(listing: Listing, file: str, package: Any, params: IngestParams) -> Labels:
    deployments, media, observations = (
        _table(listing, file, package, name) for name in ("deployments", "media", "observations")
    )
    places = deployments.column("locationID").fillna(deployments.column("locationName"))
    deployment, path = media.column("deploymentID"), media.column("filePath")
    stray = ~among(deployment, deployments.column("deploymentID"))
    media.refuse(deployment, stray, f"is not a deploymentID of {deployments.path.name}. Export both again")
    online = path.str.contains("://", na=True)
    names = media.column("fileName").fillna(media.column("mediaID"))
    path = path.mask(online, names.mask(names.duplicated(keep=False), deployment + "/" + names))
    images = pd.DataFrame(
        {
            "media": media.column("mediaID"),
            "deployment": deployment,
            "file": path,
            "location": deployment.map(dict(zip(deployments.column("deploymentID"), places, strict=True))),
            "taken": parse_times(media.column("timestamp"), media.path, params.date_order),
            "instant": _instants(media, "timestamp"),
        }
    )[media.column("fileMediatype").str.startswith("image", na=True)].dropna(subset=["file", "media"])
    images["file"] = listing.locate(images["file"], file)
    images["location"] = images["location"].fillna(images["deployment"])

    seen = _observations(observations, package)
    strangers = ~among(seen["media"], media.column("mediaID"))
    observations.refuse(seen["media"], strangers, f"is not a mediaID of {media.path.name}. Export both again")
    by_media, by_event = seen[seen["media"].notna()], seen[seen["media"].isna()]
    events = by_media.dropna(subset="sequence").drop_duplicates("media").set_index("media")["sequence"]
    images["sequence"] = images["media"].map(events).astype("str").fillna(_event_by_time(images, by_event))
    marks = pd.concat(
        [
            by_media.merge(images[["media", "file"]], on="media"),
            by_event.merge(images[["sequence", "file"]].dropna(), on="sequence").assign(by_sequence=True),
        ]
    )
    return Labels.of(images, marks.dropna(subset="label"))


def _instants(table: Table, column: str) -> pd.Series:
    return pd.to_datetime(table.column(column), format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")


def _observations(table: Table, package: Any) -> pd.DataFrame:
    """A machine's observations, and unclassified ones, still say which event a frame is in, but give no label."""
    ranks = {taxon.get("scientificName"): taxon.get("taxonRank") for taxon in _entries(package, "taxonomic")}
    coarse = [name for name, rank in ranks.items() if rank not in (None, "species", "subspecies")]
    kind, species = table.column("observationType").str.lower(), table.column("scientificName")
    kinds = ["animal", "unclassified", *_TYPES]
    table.refuse(kind, ~kind.isin(kinds), f"is not an observationType. Choose from: {', '.join(kinds)}")
    labels = species.fillna(UNKNOWN).where(kind.eq("animal"), kind.map(_TYPES))
    xywh = np.column_stack([table.numbers(f"bbox{part}") for part in ("X", "Y", "Width", "Height")])
    deployment = table.column("deploymentID")
    by_event = table.column("observationLevel").eq("event")
    return pd.DataFrame(
        {
            "media": table.column("mediaID").mask(by_event),
            "deployment": deployment,
            "sequence": table.column("eventID").fillna((deployment + " " + table.column("eventStart")).where(by_event)),
            "start": _instants(table, "eventStart"),
            "end": _instants(table, "eventEnd"),
            "label": labels.mask(table.column("classificationMethod").eq("machine")),
            "coarse": species.isin(coarse) & kind.eq("animal"),
            **corners(xywh_to_xyxy(xywh)),
            "boxed": ~np.isnan(xywh).all(axis=1) & ~by_event,
        }
    )


def _event_by_time(images: pd.DataFrame, events: pd.DataFrame) -> pd.Series:
    """The standard ties an event to its media by deployment and time alone."""
    frames = images[["deployment", "instant"]].dropna().sort_values("instant")
    spans = events[["deployment", "sequence", "start", "end"]].dropna().sort_values("start")
    found = pd.merge_asof(frames, spans, left_on="instant", right_on="start", by="deployment").set_index(frames.index)
    return found["sequence"].where(found["instant"] <= found["end"]).reindex(images.index)
