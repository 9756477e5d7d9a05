"""The files of a user's folder, and finding among them the file that a label names."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from trapline.data.decoding import IMAGE_SUFFIXES
from trapline.errors import TraplineError

_CLUTTER = frozenset({"__macosx", "@eadir", "$recycle.bin", "system volume information", "thumbs.db", "desktop.ini"})
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/|[a-z0-9]+://")


def walk_files(root: Path) -> Iterator[tuple[str, "os.DirEntry[str]"]]:
    """Each file's path from `root`, with forward slashes. Follows links; skips hidden files and systems' clutter."""
    if not root.is_dir():
        cause = "is a file, not a folder" if root.exists() else "does not exist"
        raise TraplineError(f"{root} {cause}. Give the folder that holds the images.")
    yield from _walk(str(root), "", frozenset())


def _walk(folder: str, prefix: str, above: frozenset[str]) -> Iterator[tuple[str, "os.DirEntry[str]"]]:
    real = os.path.realpath(folder)
    if real in above:
        return
    with os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    for entry in entries:
        if is_clutter(entry.name) or (entry.is_symlink() and not Path(entry.path).exists()):
            continue
        if entry.is_dir():
            yield from _walk(entry.path, f"{prefix}{entry.name}/", above | {real})
        elif entry.is_file():
            yield prefix + entry.name, entry


def is_clutter(name: str) -> bool:
    """Whether a file or folder is hidden, or is one that an operating system leaves behind."""
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


def is_image(file: str) -> bool:
    return file[file.rfind(".") :].lower() in IMAGE_SUFFIXES


def name_of(file: str) -> str:
    return file.rpartition("/")[2]


def folder_of(file: str) -> str:
    return file.rpartition("/")[0]


def without_suffix(file: str) -> str:
    return file.rpartition(".")[0] if "." in name_of(file) else file


def fold(text: str) -> str:
    """Equal for names that differ only in letter case or in how an accent is encoded."""
    return unicodedata.normalize("NFC", text).casefold()


class Listing:
    """One data set's files. A label can only ever lead to a file in this list."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files = [file for file, _ in walk_files(root)]
        self.images = [file for file in self.files if is_image(file)]
        self._all = frozenset(self.files)
        for file in self.files:
            if not file.isascii() and re.search("[\ud800-\udfff]", file):
                raise TraplineError(f"{root} holds {file!a}, whose name is not valid Unicode. Rename it.")

    def __contains__(self, file: str) -> bool:
        return file in self._all

    def ending(self, *suffixes: str) -> list[str]:
        return [file for file in self.files if file.lower().endswith(suffixes)]

    def named(self, *names: str) -> list[str]:
        """The shallowest first."""
        files = (file for file in self.ending(*names) if name_of(file).lower() in names)
        return sorted(files, key=lambda file: file.count("/"))

    def locate(self, paths: Iterable[str], label_file: str, hints: Iterable[str] | None = None) -> list[str]:
        """The files that `label_file` means by `paths`. One that isn't there keeps its path.

        A hint, such as the camera, is a folder that tells files of one name apart.
        """
        paths = list(paths)
        pairs = zip(paths, [""] * len(paths) if hints is None else hints, strict=True)
        return [self._locate(path, label_file, hint) for path, hint in pairs]

    def _locate(self, given: str, label_file: str, hint: str) -> str:
        path, base = given.strip().replace("\\", "/"), folder_of(label_file)
        beside = f"{base}/{path}" if base else path
        for file in (beside, path):
            if file in self._all:
                return file
        if _ABSOLUTE.match(path):
            found = [file for file in self._namesakes(path) if fold(path).endswith(fold(f"/{file}"))]
            if found:
                return max(found, key=len)
        if _ABSOLUTE.match(path) or (".." in path and posixpath.normpath(beside).partition("/")[0] == ".."):
            raise TraplineError(
                f"{self.root / label_file} names '{given}', which is outside {self.root}. "
                "Move the image into that folder and give its path from there."
            )
        path = posixpath.normpath(beside if ".." in path.split("/") else path)
        found = self._matches(path, base)
        if len(found) > 1:
            found = [file for file in found if fold(hint) in fold(file).split("/")] or found
        if len(found) > 1:
            raise TraplineError(
                f"{self.root / label_file} names '{given}', which could be {found[0]} or {found[1]}. "
                f"Give each image's path from {self.root}."
            )
        return found[0] if found else path

    def _matches(self, path: str, base: str) -> list[str]:
        """Labels are often written from a folder below the top, or above it, and on a system that ignores case."""
        namesakes, ending = self._namesakes(path), fold(f"/{path}")
        if not namesakes:
            return []
        below = [file for file in namesakes if fold(f"/{file}").endswith(ending)]
        for found in (
            [file for file in below if file in (path, f"{base}/{path}")],
            [file for file in below if fold(file) in (fold(path), fold(f"{base}/{path}"))],
            [file for file in below if f"/{file}".endswith(f"/{path}")],
            below,
        ):
            if found:
                return found
        return [file for file in namesakes if "/" in file and ending.endswith(fold(f"/{file}"))]

    def _namesakes(self, path: str) -> list[str]:
        return self._by_name.get(fold(name_of(path)), [])

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for file in self.images:
            index[fold(name_of(file))].append(file)
        return index
