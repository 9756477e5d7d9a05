"""The results as a Camera Trap Data Package, version 1.0.2."""

import re
from collections.abc import Iterable
from datetime import datetime, timezone
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from trapline import __version__
from trapline.data.boxes import XYXY, xyxy_to_xywh
from trapline.data.detections import UNKNOWN, score
from trapline.data.labels import category
from trapline.data.tables import as_text
from trapline.files import digest, write_json
from trapline.prediction.deployments import Survey
from trapline.prediction.events import categories, events
from trapline.prediction.results import Part, Results
from trapline.prediction.tables import write_csv
from trapline.prediction.video import MEDIA_TYPES

COARSE_DECIMALS = 1
COARSE_METRES = 7900
"""From the centre of a cell of 0.1° to its corner, at the equator."""
_STANDARD = "https://raw.githubusercontent.com/tdwg/camtrap-dp/1.0.2"
_TYPES = {"animal": "animal", "person": "human", "vehicle": "vehicle", "empty": "blank", "unreadable": "unclassified"}
_TAXA = {UNKNOWN: "Animalia"}
_COLUMNS = {
    "deployments": "deploymentID locationID locationName latitude longitude coordinateUncertainty deploymentStart "
    "deploymentEnd setupBy cameraID cameraModel cameraDelay cameraHeight cameraDepth cameraTilt cameraHeading "
    "detectionDistance timestampIssues baitUse featureType habitat deploymentGroups deploymentTags deploymentComments",
    "media": "mediaID deploymentID captureMethod timestamp filePath filePublic fileName fileMediatype exifData "
    "favorite mediaComments",
    "observations": "observationID deploymentID mediaID eventID eventStart eventEnd observationLevel observationType "
    "cameraSetupType scientificName count lifeStage sex behavior individualID individualPositionRadius "
    "individualPositionAngle individualSpeed bboxX bboxY bboxWidth bboxHeight classificationMethod classifiedBy "
    "classificationTimestamp classificationProbability observationTags observationComments",
}


def write_camtrap_dp(folder: Path, results: Results, survey: Survey) -> None:
    source, deployments = results.source, survey.deployments
    files, offsets = results.files.copy(), deployments["utc_offset"]
    files["untimed"] = files["taken"].isna()
    files.loc[files["untimed"], "taken"] = pd.to_datetime(
        [source.modified(f) for f in files["file"][files["untimed"]]]
    ).floor("s")
    species: set[str] = set()
    exposed: set[str] = set()

    def observations(part: Part) -> pd.DataFrame:
        boxes = part.boxes()
        species.update(label for label in boxes["label"][boxes["counted"]].unique() if category(label) == "animal")
        # A marked box counts here: a wrong mark must not give a place away.
        exposed.update(
            boxes["camera"][boxes["label"].isin(survey.sensitive) & (boxes["confidence"] >= results.threshold)]
        )
        timed = Part(part.detections, files[files["file"].isin(part.files["file"])])
        return _observations(timed, offsets).assign(classifiedBy=f"trapline {__version__}, {results.model_name}")

    def write(name: str, tables: Iterable[pd.DataFrame]) -> None:
        write_csv(folder / f"{name}.csv", (t.reindex(columns=_COLUMNS[name].split()) for t in tables), "utf-8")

    write("observations", map(observations, results.parts()))
    write("media", [_media(files, offsets)])
    placed = _deployments(files, deployments, exposed)
    write("deployments", [placed])
    write_json(folder / "datapackage.json", _package(placed, species, source.name, survey.design))


def _deployments(files: pd.DataFrame, given: pd.DataFrame, exposed: set[str]) -> pd.DataFrame:
    seen = files.groupby("camera").agg(first=("taken", "min"), last=("taken", "max"), untimed=("untimed", "any"))
    cameras = seen.join(given).reset_index()
    coarse = cameras["camera"].isin(exposed)
    # Cameras that share a place would give each other's away.
    places = pd.MultiIndex.from_frame(cameras[["latitude", "longitude"]])
    coarse |= places.isin(places[coarse])
    outside = (cameras["first"] < cameras["start"]) | (cameras["last"] > cameras["end"])
    return pd.DataFrame(
        {
            "deploymentID": _ids(cameras["camera"]),
            "locationName": cameras["camera"],
            **{n: cameras[n].mask(coarse, cameras[n].round(COARSE_DECIMALS)) for n in ("latitude", "longitude")},
            "coordinateUncertainty": pd.Series(COARSE_METRES, cameras.index, "Int64").where(coarse),
            "deploymentStart": _stamps(cameras, cameras["start"].fillna(cameras["first"]), given["utc_offset"]),
            "deploymentEnd": _stamps(cameras, cameras["end"].fillna(cameras["last"]), given["utc_offset"]),
            "timestampIssues": np.where(cameras["untimed"] | outside, "true", "false"),
        }
    )


def _media(files: pd.DataFrame, offsets: pd.Series) -> pd.DataFrame:
    types = {".png": "image/png", **MEDIA_TYPES}
    untimed = files["untimed"].map({True: "The camera wrote no time; this is the file's.", False: None})
    return pd.DataFrame(
        {
            "mediaID": _ids(files["file"]),
            "deploymentID": _ids(files["camera"]),
            "timestamp": _stamps(files, files["taken"], offsets),
            "filePath": [re.sub(r"^[~=+@-]|\.(?=\.)|\n", lambda m: f"%{ord(m[0]):02X}", f) for f in files["file"]],
            "filePublic": "false",
            "fileName": [PurePosixPath(file).name for file in files["file"]],
            "fileMediatype": [types.get(PurePosixPath(file).suffix.lower(), "image/jpeg") for file in files["file"]],
            "mediaComments": files["failure"].fillna(untimed),
        }
    )


def _observations(part: Part, offsets: pd.Series) -> pd.DataFrame:
    """A row for each event and species, each counted box, and each file with no counted box."""
    boxes = part.detections[part.detections["counted"]].drop_duplicates(["file", "box"]).assign(score=score, count=1)
    boxes[["bboxX", "bboxY", "bboxWidth", "bboxHeight"]] = xyxy_to_xywh(boxes[XYXY].to_numpy()).clip([0, 0, 1e-5, 1e-5])
    media = part.files.merge(boxes.rename(columns={"label": "species"}), on="file", how="left")
    moment = media["taken"] + pd.to_timedelta(
        (media["frame"].astype(float) / media["frame_rate"]).fillna(0).round(), unit="s"
    )
    media = media.assign(
        category=categories(media["species"], media["failure"].notna()),
        start=moment,
        end=moment,
        mediaID=_ids(media["file"]),
        observationID=_ids(media["file"] + "/" + media["box"].fillna(-1).astype(int).astype(str)),
        observationLevel="media",
    )
    whole = events(part).assign(observationLevel="event")
    whole["observationID"] = _ids("event " + whole["sequence"] + "/" + whole["species"].fillna(""))
    rows = pd.concat([whole, media], ignore_index=True)
    return rows.assign(
        deploymentID=_ids(rows["camera"]),
        eventID=_ids(rows["sequence"]),
        eventStart=_stamps(rows, rows["start"], offsets),
        eventEnd=_stamps(rows, rows["end"], offsets),
        observationType=rows["category"].map(_TYPES),
        scientificName=rows["species"].replace(_TAXA).where(rows["category"] == "animal"),
        count=rows["count"].astype("Int64").where(rows["species"].notna()),
        classificationMethod="machine",
        classificationProbability=rows["score"].clip(upper=1),
    )


def _ids(names: pd.Series) -> list[str]:
    return [f"t{digest(name)[:15]}" for name in names.tolist()]


def _stamps(rows: pd.DataFrame, times: pd.Series, offsets: pd.Series) -> pd.Series:
    return times.dt.strftime("%Y-%m-%dT%H:%M:%S") + rows["camera"].map(offsets)


def _package(deployments: pd.DataFrame, species: set[str], title: str, design: str) -> dict[str, Any]:
    (west, south), (east, north) = deployments[["longitude", "latitude"]].agg(["min", "max"]).to_numpy().tolist()
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    resource = {"profile": "tabular-data-resource", "format": "csv", "mediatype": "text/csv", "encoding": "utf-8"}
    return {
        "profile": f"{_STANDARD}/camtrap-dp-profile.json",
        "resources": [
            {"name": name, "path": f"{name}.csv", **resource, "schema": f"{_STANDARD}/{name}-table-schema.json"}
            for name in _COLUMNS
        ],
        "created": datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "contributors": [{"title": f"trapline {__version__}", "role": "contributor"}],
        "project": {
            "title": title,
            "samplingDesign": design,
            "captureMethod": ["activityDetection"],
            "individualAnimals": False,
            "observationLevel": ["media", "event"],
        },
        "spatial": {"type": "Polygon", "coordinates": [ring]},
        "temporal": {
            "start": deployments["deploymentStart"].min()[:10],
            "end": deployments["deploymentEnd"].max()[:10],
        },
        "taxonomic": [{"scientificName": as_text(name)} for name in sorted({_TAXA.get(s, s) for s in species})],
    }
