"""What a data package needs that only the user knows: where each camera stood, and how its clock was set."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from trapline.data.listing import fold
from trapline.data.tables import Table, read_table
from trapline.data.times import parse_times
from trapline.errors import TraplineError

DESIGNS = ("simpleRandom", "systematicRandom", "clusteredRandom", "experimental", "targeted", "opportunistic")
_NAMES = {
    "camera": ("camera", "folder", "location", "locationName", "deploymentID"),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "long", "lng"),
    "utc_offset": ("utc_offset", "offset"),
}
_OFFSET = re.compile(r"(?:UTC|GMT)?\s*([+-]?)(\d\d?)(?::?([0-5]\d)(?::00)?|[.,](0+|50?|75))?", re.IGNORECASE)


@dataclass(frozen=True)
class Survey:
    deployments: pd.DataFrame
    """By camera: latitude, longitude, utc_offset (as `+02:00`), and start and end, which may be NaT."""
    sensitive: list[str]
    design: str


def read_survey(
    table: str | Path | None, cameras: Collection[str], sensitive: Sequence[str], classes: Sequence[str], design: str
) -> Survey:
    if table is None:
        raise TraplineError(
            f"Camtrap DP needs each camera's place and clock. Add --deployments FILE.csv, with the columns "
            f"{', '.join(_NAMES)} and a row for each of: {_some(cameras)}."
        )
    if design not in DESIGNS:
        raise TraplineError(f"--sampling-design is '{design}'. Give one of {', '.join(DESIGNS)}.")
    wanted = {fold(name).strip() for name in ([sensitive] if isinstance(sensitive, str) else sensitive)}
    if unknown := wanted - set(map(fold, classes)):
        raise TraplineError(
            f"--sensitive names {_some(unknown)}, which the model doesn't know, so no place would be hidden. "
            f"Its species are: {', '.join(classes)}."
        )
    deployments = _read_deployments(Path(table).expanduser(), sorted(cameras))
    return Survey(deployments, [label for label in classes if fold(label) in wanted], design)


def _read_deployments(path: Path, cameras: list[str]) -> pd.DataFrame:
    if not path.is_file():
        raise TraplineError(f"{path} is not a file. Give --deployments a table of the cameras.")
    table = read_table(path, _NAMES["latitude"])
    if table is None or not all(table.has(*names) for names in _NAMES.values()):
        raise TraplineError(f"{path} needs the columns {', '.join(_NAMES)}. Add what its header lacks.")
    names = table.column(*_NAMES["camera"]).str.replace("\\", "/").str.strip("/")
    keys = names.map(fold, na_action="ignore")
    table.refuse(names, keys.duplicated(), "has a row already. Give each deployment its own folder and row")
    rows = pd.DataFrame({"utc_offset": _offsets(table), "start": _times(table, "start"), "end": _times(table, "end")})
    for name, limit in (("latitude", 90), ("longitude", 180)):
        rows[name] = table.numbers(*_NAMES[name])
        table.refuse(table.column(*_NAMES[name]), rows[name].abs() > limit, f"is no {name}. Give decimal degrees")
    rows = rows.set_axis(keys)[keys.notna().to_numpy()].dropna(subset=["latitude", "longitude", "utc_offset"])

    # A row serves its folder and all those inside it, unless they have their own.
    found = {camera: next((key for key in _enclosing(fold(camera)) if key in rows.index), None) for camera in cameras}
    if missing := [camera for camera, key in found.items() if key is None]:
        raise TraplineError(f"{path} has no complete row for: {_some(missing)}. Add them, named as their folders are.")
    return rows.loc[list(found.values())].set_axis(cameras)


def _enclosing(camera: str) -> list[str]:
    parts = camera.split("/")
    return ["/".join(parts[:depth]) for depth in range(len(parts), 0, -1)]


def _offsets(table: Table) -> pd.Series:
    def offset(text: str) -> str | None:
        match = _OFFSET.fullmatch("0" if text.upper() in ("UTC", "GMT", "Z") else text.replace("−", "-"))
        if match is None or int(match[2]) > 14:
            return None
        minutes = int(match[3] or round(float(f"0.{match[4] or 0}") * 60))
        return f"{match[1] or '+'}{int(match[2]):02d}:{minutes:02d}"

    text = table.column(*_NAMES["utc_offset"])
    offsets = text.map(offset, na_action="ignore").astype("str")
    table.refuse(text, offsets.isna(), "is not a UTC offset. Write it as +02:00, or as hours")
    return offsets


def _times(table: Table, name: str) -> pd.Series:
    text = table.column(name, f"deployment {name}", f"{name} date")
    table.refuse(text, ~text.str.match(r"\d{4}\D"), "does not start with the year. Write it as 2024-05-31 14:00")
    times = parse_times(text, table.path)
    table.refuse(text, times.isna(), "is not a date. Write it as 2024-05-31 14:00")
    whole_day = (name == "end") & text.str.len().le(len("2024-05-31"))
    return times.mask(whole_day, times + pd.Timedelta(days=1, seconds=-1))


def _some(names: Collection[str]) -> str:
    listed = sorted(names)
    return ", ".join(listed[:10]) + (f" and {len(listed) - 10} more" if len(listed) > 10 else "")
