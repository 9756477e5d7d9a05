"""What the folders of a path stand for, as far as their names show."""

import re
from collections.abc import Collection

import pandas as pd

from trapline.data.formats.contract import split_in_folders

_STRUCTURE = re.compile(
    r"(jpeg)?images?|imgs?|photos?|pictures?|media|labels?|annotations?|data|raw|dcim|export|sorted|day|night"
    r"|\d{3}[a-z_][a-z0-9_]{4}"  # A card's own folders, such as 100RECNX.
    r"|(seq|sequence|burst|event|batch|part|set|card|sd|check|visit|round|deployment|week|season)[\W_]*(\d.*|[a-z])?"
    r"|(spring|summer|autumn|fall|winter|fetched|retrieved|january|february|march|april|may|june|july|august"
    r"|september|october|november|december)([\W_\d].*)?"
    r"|(19|20)\d\d([\W_]?\d\d){0,2}|\d\d?[\W_]\d\d?[\W_]\d{2,4}"
)
_CAMERA = re.compile(r"(.*[\W_\d])?(cam|camera|station|stn|trap|ct|loc|location)([\W_\d].*|[a-z])?")
_PLACE = re.compile(r"(.*[\W_])?(site|area|grid|plot|transect)([\W_\d].*|[a-z])?")


def could_be_species(name: str) -> bool:
    lower = name.casefold()
    if _is_structure(name) or _CAMERA.fullmatch(lower) or _PLACE.fullmatch(lower):
        return False
    return bool(re.search(r"[^\W\d_]{3}", name)) and not name[-1].isdigit()


def cameras_at_level(folders: pd.Series, labels: Collection[str], level: int) -> pd.Series:
    """With the places above that folder, so that two sites may each have a `cam1`."""
    species = set(map(_words, labels))
    paths = {folder: folder.split("/") for folder in folders.unique() if folder}
    names = {
        folder: "/".join([*_telling(parts[: level - 1], species), parts[level - 1]])
        for folder, parts in paths.items()
        if len(parts) >= level
    }
    return folders.map(names).astype("str")


def cameras_from_folders(folders: pd.Series, labels: Collection[str]) -> pd.Series:
    """Each folder's camera; missing throughout unless the layout leaves little doubt."""
    species = set(map(_words, labels))
    telling = {folder: _telling(folder.split("/"), species) for folder in folders.unique()}
    names = {folder: _named_camera(parts) for folder, parts in telling.items()}
    if not any(names.values()):
        depth = max(map(len, telling.values()), default=0)
        varied = [n for n in range(depth) if len({parts[n] for parts in telling.values() if len(parts) > n}) > 1]
        if len(varied) == 1:
            names = {folder: parts[varied[0]] for folder, parts in telling.items() if len(parts) > varied[0]}
    return folders.map(names).astype("str")


def _telling(parts: list[str], species: set[str]) -> list[str]:
    return [part for part in parts if part and not _is_structure(part) and _words(part) not in species]


def _named_camera(parts: list[str]) -> str | None:
    """A folder that calls itself a camera, under any that call themselves places."""
    for level, part in enumerate(parts):
        if _CAMERA.fullmatch(part.casefold()) and part.casefold() not in ("camera trap", "camera_trap", "camera traps"):
            return "/".join([*(p for p in parts[:level] if _PLACE.fullmatch(p.casefold())), part])
    return None


def _is_structure(name: str) -> bool:
    return bool(_STRUCTURE.fullmatch(name.casefold()) or split_in_folders(name))


def _words(name: str) -> str:
    """`1.58-Roe_Deer` and `roe deer` are the same."""
    return " ".join(re.findall(r"[^\W\d_]+", name.casefold())) or name
