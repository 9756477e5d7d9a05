"""Mirroring a user's folder into `data/<name>/`: planned first, so that a run can refuse before it writes."""

import filecmp
import os
import re
import shutil
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from trapline.data.listing import folder_of, is_image, name_of, walk_files, write_left_out
from trapline.errors import TraplineError
from trapline.files import PARTIAL, atomic_file, read_json, write_json, write_text
from trapline.progress import progress, say
from trapline.project.data_folder import SAMPLE, data_sets, mark_as_ours, remove_sample
from trapline.project.layout import Project

_COMPARED = 50
Stamps = dict[str, list[int]]
"""Each file's size and times of change."""


@dataclass(frozen=True)
class MirrorPlan:
    project: Project
    source: Path
    name: str
    stamps: Stamps
    added: list[str]
    changed: list[str]
    deleted: list[str]
    replaces_sample: bool
    choice: dict[str, Any]
    """How `project.budget` chose what to take. It is kept for the next plan."""
    left_out: frozenset[str] = frozenset()
    """The folder's files that aren't in `stamps`, as they won't be taken."""
    displaced: list[str] = field(default_factory=list)
    """Those of them that were taken before."""

    @property
    def target(self) -> Path:
        return self.project.path("data") / self.name

    @property
    def working_folder(self) -> Path:
        return _working_folder(self.project, self.name)

    @property
    def unchanged(self) -> int:
        return len(self.stamps) - len(self.added) - len(self.changed)

    @property
    def images(self) -> int:
        return sum(map(is_image, self.stamps))

    @property
    def total_bytes(self) -> int:
        return sum(stamp[0] for stamp in self.stamps.values())

    @property
    def images_mirrored(self) -> int:
        return self.images - sum(map(is_image, self.added)) + sum(map(is_image, self.deleted))

    def without(self, files: Collection[str]) -> "MirrorPlan":
        left_out = frozenset(files)
        return replace(
            self,
            stamps={file: stamp for file, stamp in self.stamps.items() if file not in left_out},
            added=[file for file in self.added if file not in left_out],
            changed=[file for file in self.changed if file not in left_out],
            left_out=left_out,
            displaced=sorted(left_out.difference(self.added)),
        )

    def describe(self) -> str:
        return (
            f"data/{self.name} from {self.source}: {len(self.added):,} added, {len(self.changed):,} changed, "
            f"{len(self.deleted):,} deleted, {self.unchanged:,} unchanged."
            + f" {len(self.left_out):,} files are left out." * bool(self.left_out)
            + f" {len(self.displaced):,} of them were taken in before, and are removed from the project."
            * bool(self.displaced)
            + " It replaces the sample." * self.replaces_sample
        )

    def apply(self) -> None:
        """If it is stopped, the same folder's next plan goes on from there. A new data set appears only when whole."""
        mark_as_ours(self.project)
        folder, record = self.working_folder, _record_file(self.project, self.name)
        earlier = _record(self.project, self.name).get("files", {})
        about = {"source": str(self.source), "choice": self.choice}
        if folder == self.target and (self.added or self.changed or self.deleted or self.displaced):
            write_text(self.project.half_mirrored / self.name, str(self.source))
        write_left_out(folder, self.left_out)
        write_json(record, about | {"files": {file: [] for file in self.added} | earlier})
        for file in self.deleted + self.displaced:
            (folder / file).unlink(missing_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        _tidy(folder)
        for file in progress(self.added + self.changed, f"Copying {self.source.name}", unit="file"):
            _copy(self.source / file, folder / file)
        copies = _stamps(folder)
        files = {file: stamp + copies[file][:2] for file, stamp in self.stamps.items() if file in copies}
        write_json(record, about | {"files": files})
        if self.replaces_sample:
            remove_sample(self.project)
        if folder != self.target:
            folder.rename(self.target)
        (self.project.half_mirrored / self.name).unlink(missing_ok=True)


def plan_mirror(root: Path, folder: Path) -> MirrorPlan:
    """What it takes to bring `folder` into the project at `root`. Writes nothing."""
    project, source = Project(root.resolve()), folder.resolve()
    if project.root.is_relative_to(source):
        raise TraplineError(f"{root} is inside {folder}, which trapline never writes to. Run it in a folder outside.")
    if source.is_relative_to(project.path("data").resolve()):
        raise TraplineError(f"{folder} is inside the project's own data/. Leave --data out, or give the original.")
    stamps = _stamps(folder)
    name = _name(project, source, stamps)
    mirror = _working_folder(project, name)
    copies = _stamps(mirror) if mirror.exists() else {}
    for inner in (mirror / each for each in set(map(folder_of, copies))):
        if not inner.resolve().is_relative_to(mirror.parent.resolve()):
            raise TraplineError(f"{inner} is a link, and writing there would alter what it leads to. Remove the link.")

    # What a user put in the mirror themselves was never in the record, and stays.
    record = _record(project, name)
    mirrored = record.get("files", dict.fromkeys(copies))
    deleted = [file for file in copies if file in mirrored and file not in stamps]
    changed = [
        file
        for file, stamp in stamps.items()
        if file in copies and mirrored.get(file) != stamp + copies[file][:2] and not _same(source / file, mirror / file)
    ]
    if edited := [file for file in changed if (mirrored.get(file) or [])[:3] == stamps[file]]:
        raise TraplineError(
            f"{mirror / edited[0]} was edited in the project but not in {folder}, and would be lost. "
            "Make the same edit there, delete this copy, or leave --data out."
        )
    earlier = [file for file in copies if file in mirrored and is_image(file)]
    way_out = f"To replace it, delete data/{name} first; to add this beside it, give the folder another name."
    if not any(map(is_image, stamps)):
        kept = f" data/{name} is kept as it was." if earlier else ""
        raise TraplineError(f"{folder} holds no JPEG or PNG image. Check the path, and that its drive is there.{kept}")
    here = {(name_of(file), stamp[0]) for file, stamp in stamps.items()}
    lost = [file for file in deleted if (name_of(file), copies[file][0]) not in here] + changed
    if 2 * (gone := sum(map(is_image, lost))) > len(earlier):
        raise TraplineError(
            f"{folder} is mostly different from its mirror: {gone:,} of the {len(earlier):,} images in data/{name} "
            f"are gone or changed. {way_out}"
        )
    added = [file for file in stamps if file not in copies]
    replaces_sample = SAMPLE in data_sets(project)
    return MirrorPlan(project, source, name, stamps, added, changed, deleted, replaces_sample, record.get("choice", {}))


def earlier_choice(project: Project, name: str) -> dict[str, Any]:
    return _record(project, name).get("choice", {})


def _name(project: Project, source: Path, stamps: Stamps) -> str:
    """The name that this folder already has, wherever it was then; or else a free one."""
    records = {path.stem: read_json(path) for path in sorted(_record_file(project, "any").parent.glob("*.json"))}
    for name, record in records.items():
        if record["source"] == str(source):
            return name
    stem = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", source.name).strip(". ~$") or "survey"
    present = data_sets(project)
    for name in present:
        moved = name not in records or not Path(records[name]["source"]).exists()
        if name != SAMPLE and moved and _mostly_within(project.path("data") / name, source, stamps):
            return name
    taken = {name.casefold() for name in (SAMPLE, *present, *records)}
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name.casefold() not in taken)


def _mostly_within(mirror: Path, source: Path, stamps: Stamps) -> bool:
    images = [file for file, _ in walk_files(mirror) if is_image(file)]
    some = images[:: len(images) // _COMPARED + 1]
    return 2 * sum(file in stamps and _same(source / file, mirror / file) for file in some) > len(some)


def _same(original: Path, copy: Path) -> bool:
    filecmp.clear_cache()
    try:
        return filecmp.cmp(original, copy, shallow=False)
    except PermissionError:  # What can't be read now is no reason to lose the copy.
        return True


def _stamps(folder: Path) -> Stamps:
    stats = ((file, entry.stat()) for file, entry in walk_files(folder))
    return {file: [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns] for file, stat in stats}


def _copy(original: Path, copy: Path) -> None:
    """Always a new, writable file: through a link, a later edit could reach the original or DVC's cache."""
    try:
        stream = original.open("rb")
    except OSError as error:
        say(f"{original} can't be read ({error.strerror}), and is left out.")
        return
    with stream, atomic_file(copy) as partial, partial.open("wb") as out:
        shutil.copyfileobj(stream, out, 1 << 20)


def _tidy(folder: Path) -> None:
    """Remove what a stopped copy left, and the folders that deletions emptied."""
    for parent, _, files in os.walk(folder, topdown=False):
        for file in files:
            if file.endswith(PARTIAL):
                Path(parent, file).unlink()
        if Path(parent) != folder and not any(Path(parent).iterdir()):
            Path(parent).rmdir()


def _record_file(project: Project, name: str) -> Path:
    return project.private / "mirrors" / f"{name}.json"


def _record(project: Project, name: str) -> dict[str, Any]:
    return read_json(path) if (path := _record_file(project, name)).exists() else {}


def _working_folder(project: Project, name: str) -> Path:
    target = project.path("data") / name
    return target if target.exists() else project.private / "incoming" / name
