"""Copies of the files, in a folder for each species."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from trapline.data.decoding import UnreadableImageError
from trapline.files import digest
from trapline.prediction.results import Part, Results
from trapline.prediction.sources import Source
from trapline.progress import progress, say

EMPTY, MARKED, UNREADABLE = "_empty", "_marked", "_unreadable"
_RESERVED = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


def write_sorted(folder: Path, results: Results) -> None:
    """`folder/<species>/<path>`. A file with two species is copied twice."""
    folders = dict(zip(results.manifest.labels, folder_names(results.manifest.labels), strict=True))
    places = (place for part in results.parts(with_weak=False) for place in _places(part, folders))
    for file, names in progress(places, "Copying", len(results.files), "file"):
        for name in names:
            target = folder.joinpath(name, *(re.sub(r"[\\:]", "_", step) for step in PurePosixPath(file).parts))
            while target.exists():  # `a.jpg` and `a.JPG` are one name on some disks.
                target = target.with_stem(f"{target.stem}_")
            try:
                copy_file(results.source, file, target)
            except (OSError, UnreadableImageError):
                if name != UNREADABLE:
                    raise
                say(f"{file} can't be copied either.")


def copy_file(source: Source, file: str, target: Path) -> None:
    """With its time, but not its permissions: an archive is often read-only."""
    with source.local(file) as path:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)
    modified = source.modified(file).timestamp()
    os.utime(target, (modified, modified))


def _places(part: Part, folders: dict[str, str]) -> Iterator[tuple[str, list[str]]]:
    boxes = part.boxes()
    species = boxes[boxes["counted"]].groupby("file")["label"].unique().to_dict()
    marked = set(boxes.loc[boxes["mark"].notna(), "file"])
    for file, failed in zip(part.files["file"], part.files["failure"].notna(), strict=True):
        otherwise = UNREADABLE if failed else MARKED if file in marked else EMPTY
        yield file, [folders[label] for label in species.get(file, [])] or [otherwise]


def folder_names(labels: list[str]) -> list[str]:
    """A name for each label that is one folder on any system, and no other label's."""
    plain = [re.sub(r"[^\w' ()-]", "_", label)[:60].strip("_ ") for label in labels]
    folded = [name.casefold() for name in plain]
    return [
        name
        if name and not _RESERVED.fullmatch(name) and folded.count(name.casefold()) == 1
        else f"{name or 'species'}-{digest(label)[:6]}"
        for name, label in zip(plain, labels, strict=True)
    ]
