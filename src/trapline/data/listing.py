"""The files of a user's folder, and finding among them the file that a label names."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import groupby
from pathlib import Path

from trapline.errors import TraplineError
from trapline.files import read_json, write_json

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png"})
_CLUTTER = frozenset({"__macosx", "@eadir", "$recycle.bin", "system volume information", "thumbs.db", "desktop.ini"})
_LABEL_SUFFIXES = (".json", ".csv", ".tsv", ".xlsx", ".xml", ".txt", ".yaml", ".yml", ".names", ".labels")
_LEFT_OUT = ".trapline-left-out.json"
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


def may_hold_labels(file: str) -> bool:
    return file.lower().endswith(_LABEL_SUFFIXES)


def read_left_out(mirror: Path) -> list[str]:
    """The files of the original that a sample's mirror goes without."""
    return read_json(mirror / _LEFT_OUT) if (mirror / _LEFT_OUT).is_file() else []


def write_left_out(mirror: Path, files: Collection[str]) -> None:
    if files:
        write_json(mirror / _LEFT_OUT, sorted(files))
    else:
        (mirror / _LEFT_OUT).unlink(missing_ok=True)


def name_of(file: str) -> str:
    return file.rpartition("/")[2]


def folder_of(file: str) -> str:
    return file.rpartition("/")[0]


def without_suffix(file: str) -> str:
    return file.rpartition(".")[0] if "." in name_of(file) else file


def fold(text: str) -> str:
    """Equal for names that differ only in letter case, in width, or in how an accent is encoded."""
    return unicodedata.normalize("NFKC", text).casefold()


class Listing:
    """One data set's files. A label can only ever lead to a file in this list.

    A sample lists the pictures that were `left_out` too, so that no label of theirs is taken for a namesake's.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files = [file for file, _ in walk_files(root)]
        self.left_out = [file for file in set(read_left_out(root)).difference(self.files) if not may_hold_labels(file)]
        if self.left_out:
            self.files = sorted(self.files + self.left_out, key=lambda file: file.split("/"))
        self.images = [file for file in self.files if is_image(file)]
        self._all = frozenset(self.files)
        self._indexes: dict[int | str, dict[str, list[str]]] = {}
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
        paths = _as_list(paths)
        hints = [""] * len(paths) if hints is None else _as_list(hints)
        files = [self._locate(path, label_file, hint) for path, hint in zip(paths, hints, strict=True)]
        # Every card has an IMG_0001.JPG, so one that is absent must not become another camera's.
        claims = defaultdict(set)
        bare = [row for row, path in enumerate(paths) if hints[row] and "/" not in path and "\\" not in path]
        for row in bare:
            claims[files[row]].add(hints[row])
        for row in bare:
            if len(claims[files[row]]) > 1 and not _is_under(files[row], hints[row]):
                files[row] = f"{hints[row]}/{paths[row]}"
        return files

    def has_folder(self, name: str) -> bool:
        return fold(name) in self._by_folder

    def _locate(self, given: str, label_file: str, hint: str) -> str:
        path, base = given.strip().replace("\\", "/"), folder_of(label_file)
        beside = f"{base}/{path}" if base else path
        for file in (beside, path):
            if file in self._all:
                return file
        if _ABSOLUTE.match(path) and (found := self._ends_of(path)):
            return found[0]
        if _ABSOLUTE.match(path) or (".." in path and posixpath.normpath(beside).partition("/")[0] == ".."):
            raise TraplineError(
                f"{self.root / label_file} names '{given}', which is outside {self.root}. "
                "Move the image into that folder and give its path from there."
            )
        path = posixpath.normpath(beside if ".." in path.split("/") else path)
        endings = [""] if "." in name_of(path) else sorted(IMAGE_SUFFIXES)
        found = [file for ending in endings for file in self._matches(path + ending, base, hint)]
        if len(found) > 1 and self.has_folder(hint) and not any(_is_under(file, hint) for file in found):
            return f"{hint}/{path}"
        if len(found) > 1:
            raise TraplineError(
                f"{self.root / label_file} names '{given}', which could be {found[0]} or {found[1]}. "
                f"Give each image's path from {self.root}."
            )
        return found[0] if found else path

    def _matches(self, path: str, base: str, hint: str) -> list[str]:
        """Labels are often written from a folder below the top, or above it, and on a system that ignores case."""
        folded = fold(path)
        found = self._index(path.count("/") + 1).get(folded, [])
        if len(found) > 1:
            hinted = self._index(fold(hint)).get(name_of(folded), [])
            found = (
                self._index(0).get(fold(f"{base}/{path}"))
                or self._index(0).get(folded)
                or [file for file in hinted if fold(f"/{file}").endswith(f"/{folded}")]
                or found
            )
            return [file for file in found if f"/{file}".endswith(f"/{path}")] or found
        return found or [file for file in self._ends_of(path) if "/" in file]

    def _ends_of(self, path: str) -> list[str]:
        """The images whose whole path is the longest end of this one."""
        parts = fold(path).split("/")
        ends = (self._index(0).get("/".join(parts[start:])) for start in range(1, len(parts)))
        return next(filter(None, ends), [])

    def _index(self, by: int | str) -> dict[str, list[str]]:
        """The images by so many of their paths' last parts, or all of them for 0; or those under a folder, by name."""
        if by not in self._indexes:
            files, parts = (self.images, by) if isinstance(by, int) else (self._by_folder.get(by, []), 1)
            self._indexes[by] = defaultdict(list)
            for file in files:
                self._indexes[by]["/".join(fold(file).split("/")[-parts:])].append(file)
        return self._indexes[by]

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = defaultdict(list)
        for folder, files in groupby(self.images, folder_of):
            inside = list(files)
            for name in set(fold(folder).split("/")) - {""}:
                index[name] += inside
        return index


def _is_under(file: str, folder: str) -> bool:
    return fold(folder) in fold(file).split("/")


def _as_list(texts: Iterable[str]) -> list[str]:
    """pandas hands text out far faster all at once."""
    return texts.tolist() if hasattr(texts, "tolist") else list(texts)
