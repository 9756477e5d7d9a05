"""`cameras.csv`: each camera's role, pinned so that it outlasts new data and new names."""

import csv
import io
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from trapline.data.catalog import Catalog
from trapline.data.data_set import UNKNOWN_CAMERA
from trapline.data.listing import fold
from trapline.data.params import SplitParams
from trapline.data.roles import ROLES, choose_roles
from trapline.data.tables import Table, as_text, column_key, read_table
from trapline.errors import TraplineError
from trapline.files import write_text

HEADER = "location,role,id,images\n"
_MARKS, _MARK_LENGTH = 8, 12


@dataclass(frozen=True)
class Pin:
    """A row. One with no role only adds a name, or images to know it by, to the camera with its id."""

    location: str
    role: str
    id: str
    images: tuple[str, ...] = ()
    """The starts of a few of its images' hashes."""


@dataclass(frozen=True)
class Camera:
    id: str
    role: str
    note: str | None = None


def read_pins(path: Path) -> list[Pin]:
    table = _table(path)
    if table is None:
        return []
    names, given = table.column("location", "camera"), table.column("role")
    roles = given.map(column_key, na_action="ignore").map({column_key(r): r for r in ROLES} | {"train": "cis"})
    table.refuse(given, roles.isna(), f"is not a role. Choose from: {', '.join(ROLES)}")
    table.refuse(given, names.isna(), "is given to no camera. Fill in its location")
    ids = table.column("id").fillna(names)
    spellings = {fold(id_): id_ for id_ in ids[roles.notna()]}
    ids = ids.where(roles.notna(), ids.map(fold, na_action="ignore").map(spellings))
    why = f"has no role, nor the id of a row that has one. Choose from: {', '.join(ROLES)}"
    table.refuse(names, ids.isna(), why)
    contradicted = roles.groupby(names.map(fold, na_action="ignore")).transform("nunique") > 1
    table.refuse(names, contradicted, "is given another role further down. Keep one of the rows")
    rows = pd.concat([names, roles.fillna(""), ids, table.column("images").fillna("").str.lower()], axis=1).dropna()
    return [Pin(name, role, id_, tuple(images.split())) for name, role, id_, images in rows.itertuples(index=False)]


def _table(path: Path) -> Table | None:
    if not path.exists() or not path.read_bytes().strip():
        return None
    table = read_table(path, ["role"])
    if table is None or not table.has("location", "camera"):
        raise TraplineError(f"{path} needs the columns location and role. Start it with the line {HEADER.strip()}")
    return table


def recognise(images: pd.DataFrame, pins: list[Pin]) -> dict[str, Camera]:
    """The pinned camera that each location is: by its images first, and then by its name."""
    starts = images["hash"].str[:_MARK_LENGTH]
    marked = starts.isin([mark for pin in pins for mark in pin.images])
    owners = dict(zip(starts[marked], images.loc[marked, "location"], strict=True))
    shares: dict[str, Counter[str]] = defaultdict(Counter)
    ids_by_name, roles = defaultdict(set), defaultdict(set)
    for pin in pins:
        for location, count in Counter(owners[mark] for mark in pin.images if mark in owners).items():
            shares[location][pin.id] = max(shares[location][pin.id], 100 * count // len(pin.images))
        ids_by_name[fold(pin.location)].add(pin.id)
        roles[pin.id].update([pin.role] if pin.role else [])
    # One misfiled image doesn't make a camera another.
    found = {place: {id_ for id_, n in of.items() if 2 * n >= max(of.values())} for place, of in shares.items()}
    claimed = set().union(*found.values())

    cameras = {}
    for location in set(images["location"].unique()) - {UNKNOWN_CAMERA}:
        named = ids_by_name[fold(location)]
        ids = found[location] | (named - claimed) if location in found else named
        given = sorted((ROLES.index(role), id_) for id_ in ids for role in roles[id_])
        if given:
            # Held out stays held out, under the id that earlier models may have been trained on.
            (least, id_), (most, held_id) = given[0], given[-1]
            note = f"Camera {location} stays {ROLES[most]}, as it is also the camera pinned as {held_id}."
            cameras[location] = Camera(id_, ROLES[most], note if least < most else None)
    return cameras


def new_pins(catalog: Catalog, pins: list[Pin], params: SplitParams, seed: int) -> list[Pin]:
    """A row for each new camera, each new name of a known one, and each that a user listed by name alone."""
    known = recognise(catalog.images, pins)
    roles = choose_roles(catalog, {location: camera.role for location, camera in known.items()}, params, seed)
    hashes = catalog.images.sort_values("hash").groupby("location").head(_MARKS)
    marks = hashes["hash"].str[:_MARK_LENGTH].groupby(hashes["location"]).agg(list)
    complete = {fold(pin.location) for pin in pins if pin.images}
    return [
        Pin(name, "", known[name].id, tuple(marks[name]))
        if name in known
        else Pin(name, role, name, tuple(marks[name]))
        for name, role in sorted(roles.items())
        if fold(name) not in complete
    ]


def pin_cameras(catalog: Catalog, cameras_csv: Path, params: SplitParams, seed: int) -> int:
    """Append to the file, leaving its rows as they are. Returns the number of new cameras."""
    added = new_pins(catalog, read_pins(cameras_csv), params, seed)
    table = _table(cameras_csv)
    if table is None:
        write_text(cameras_csv, HEADER + _rows(added, HEADER.strip().split(","), ",", "\n"))
    elif added:
        lines = cameras_csv.read_bytes().decode().splitlines(keepends=True)
        ending = "\r\n" if lines[0].endswith("\r\n") else "\n"
        lacking = [name for name in ("id", "images") if not table.has(name)]
        row = table.header_row - 1
        lines[row] = table.separator.join([lines[row].rstrip("\r\n"), *lacking]) + ending
        lines[-1] = lines[-1].rstrip("\r\n") + ending
        write_text(cameras_csv, "".join(lines) + _rows(added, table.header + lacking, table.separator, ending))
    return sum(bool(pin.role) for pin in added)


def _rows(pins: list[Pin], header: list[str], separator: str, ending: str) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending)
    keys = list(map(column_key, header))
    name = "location" if "location" in keys else "camera"
    for pin in pins:
        cells = {name: pin.location, "role": pin.role, "id": pin.id, "images": " ".join(pin.images)}
        writer.writerow([as_text(cells.get(key, "")) for key in keys])
    return text.getvalue()


def unpin_cameras(cameras_csv: Path, prefix: str) -> None:
    """Remove the rows of the cameras whose names start with `prefix`."""
    if table := _table(cameras_csv):
        names = table.column("location", "camera")
        rows = set(names.index[names.str.startswith(prefix, na=False)])
        lines = cameras_csv.read_bytes().decode().splitlines(keepends=True)
        write_text(cameras_csv, "".join(line for row, line in enumerate(lines, 1) if row not in rows))
