"""Where the cards are: a folder, or a prefix on S3. Nothing here writes to them."""

import copy
import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Protocol

from trapline.data.decoding import UnreadableImageError
from trapline.data.listing import is_clutter, is_image
from trapline.errors import TraplineError
from trapline.prediction.video import is_video
from trapline.progress import say

MAX_IMAGE_BYTES = 500_000_000


class Source(Protocol):
    name: str
    """Its last folder."""
    files: list[str]
    """Its photos and videos, sorted, as paths from its top with forward slashes."""
    readers_per_stream: int
    """How many files to have on their way, so that a core never waits for one."""

    def fingerprint(self, file: str) -> str:
        """Changes with the file's content."""

    def local(self, file: str) -> AbstractContextManager[Path]:
        """The file on this machine, to read."""

    def modified(self, file: str) -> datetime:
        """In local time."""


def open_source(folder: str | Path) -> Source:
    source: Source
    if str(folder).startswith("s3://"):
        from trapline.prediction.bucket import Bucket

        source = Bucket(str(folder))
    else:
        source = Folder(Path(folder).expanduser())
    if not source.files:
        raise TraplineError(f"{folder} holds no JPEG, PNG or video file. Name the folder that the cards are in.")
    return source


def read_image(source: Source, file: str) -> bytes:
    with source.local(file) as path:
        if path.stat().st_size > MAX_IMAGE_BYTES:
            raise UnreadableImageError(f"it is larger than {MAX_IMAGE_BYTES // 10**6} MB")
        return path.read_bytes()


def is_media(file: str) -> bool:
    return is_image(file) or is_video(file)


def file_hash(path: Path) -> str:
    total = hashlib.sha256()
    with path.open("rb") as stream:
        while block := stream.read(1 << 18):
            total.update(block)
    return total.hexdigest()[:32]


class Folder:
    readers_per_stream = 2

    def __init__(self, root: Path, tell: Callable[[str], None] = say) -> None:
        if not root.exists():
            raise TraplineError(f"{root} does not exist. Name the folder that the cards are in.")
        self.root, names = (root, _walk(root, tell)) if root.is_dir() else (root.parent, filter(is_media, [root.name]))
        self._names = {_printable(name): name for name in names}
        self.name = _printable(self.root.resolve().name)
        self.files = sorted(self._names)

    def only(self, files: list[str]) -> "Folder":
        part = copy.copy(self)
        part.files = files
        return part

    def stamp(self, file: str) -> tuple[int, int] | None:
        """Its size and the time of its last change, in nanoseconds; None if it is gone."""
        try:
            status = os.stat(f"{self.root}/{self._names[file]}")  # noqa: PTH116 (a watch asks this of every file)
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns

    def fingerprint(self, file: str) -> str:
        with self.local(file) as path:
            return file_hash(path)

    @contextmanager
    def local(self, file: str) -> Iterator[Path]:
        path = self.root / self._names[file]
        if not stat.S_ISREG(path.stat().st_mode):
            raise UnreadableImageError("it is not a regular file")
        yield path

    def modified(self, file: str) -> datetime:
        return datetime.fromtimestamp((self.root / self._names[file]).lstat().st_mtime)


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _walk(root: Path, tell: Callable[[str], None]) -> Iterator[str]:
    """Each folder once, and under its own name where a link leads to it as well."""
    visited, folders = set(), [root]
    links: list[Path] = []
    while folders or links:
        folder = (folders or links).pop()
        if (real := folder.resolve()) in visited:
            continue
        visited.add(real)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            tell(f"{folder} can't be listed ({error.strerror}), so its files are in no output.")
            continue
        prefix = "".join(f"{part}/" for part in folder.relative_to(root).parts)
        for entry in entries:
            if is_clutter(entry.name):
                continue
            if not _is_plain_file(entry) and os.path.isdir(entry):  # noqa: PTH112 (False for a loop or a locked one)
                path = Path(entry.path)
                if not entry.is_symlink():
                    folders.append(path)
                elif path.resolve() not in root.resolve().parents:
                    links.append(path)
            elif is_media(entry.name):
                yield prefix + entry.name


def _is_plain_file(entry: "os.DirEntry[str]") -> bool:
    """Most file systems say so in the listing, which saves asking about each."""
    try:
        return entry.is_file(follow_symlinks=False)
    except OSError:
        return False
