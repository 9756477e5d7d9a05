"""YOLO: a text file for each image, beside it or under `labels/`, as Ultralytics and Roboflow write it."""

from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML, YAMLError

from trapline.data.boxes import XYXY
from trapline.data.formats.contract import EMPTY, Labels, number, split_in_folders
from trapline.data.listing import Listing, folder_of, without_suffix
from trapline.data.params import IngestParams
from trapline.errors import TraplineError

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")


def read(listing: Listing, params: IngestParams) -> Labels | None:
    texts = {without_suffix(file): file for file in listing.ending(".txt")}
    label_files = {image: found for image in listing.images if (found := _label_file(image, texts))}
    if not label_files:
        return None
    names = _class_names(listing)
    marks: list[dict[str, Any]] = []
    for image, label_file in label_files.items():
        lines = [line.split() for line in _text(listing.root / label_file).splitlines() if line.strip()]
        boxes = [{"file": image, **_mark(line, names)} for line in lines]
        marks += boxes or [{"file": image, "label": EMPTY, "inferred": True}]
    splits = [split_in_folders(folder_of(image)) for image in listing.images]
    images = {"file": listing.images, "split": splits, "label_file": list(map(label_files.get, listing.images))}
    return Labels.of(images, marks)


def _label_file(image: str, texts: dict[str, str]) -> str | None:
    stem = without_suffix(image)
    before, images, after = f"/{stem}".rpartition("/images/")
    return texts.get(stem) or texts.get(f"{before}/labels/{after}"[1:] if images else f"labels/{stem}")


def _mark(words: list[str], names: dict[float, str]) -> dict[str, Any]:
    """A class and a centre and size, maybe with a confidence; or a class and a polygon."""
    class_id, *values = (number(word.replace(",", ".")) for word in words)
    xyxy = [np.nan] * 4
    if len(values) in (4, 5):
        x, y, width, height = values[:4]
        xyxy = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    elif len(values) >= 6 and len(values) % 2 == 0:
        xyxy = [*np.reshape(values, (-1, 2)).min(axis=0), *np.reshape(values, (-1, 2)).max(axis=0)]
    return {"label": names.get(class_id), "boxed": True, **dict(zip(XYXY, xyxy, strict=True))}


def _class_names(listing: Listing) -> dict[float, str]:
    for file in sorted(listing.ending(".yaml", ".yml"), key=lambda file: file.count("/")):
        try:
            settings = YAML(typ="base").load(_text(listing.root / file))
        except YAMLError as error:
            problem = " ".join(str(error).split())
            raise TraplineError(f"{listing.root / file} is not valid YAML: {problem}. Mend that line.") from error
        names = settings.get("names") if isinstance(settings, dict) else None
        if isinstance(names, list | dict):
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {number(class_id): str(name) for class_id, name in pairs}
    files = listing.named(*_NAME_LISTS)
    lists = [[line.strip() for line in _text(listing.root / file).strip().splitlines()] for file in files]
    if not lists:
        raise TraplineError(
            f"{listing.root} has YOLO labels but no class names. Add a classes.txt with a name on each line, "
            "or a data.yaml with `names`."
        )
    longest = max(lists, key=len)
    for file, listed in zip(files, lists, strict=True):
        if listed != longest[: len(listed)]:
            other = files[lists.index(longest)]
            raise TraplineError(f"{listing.root / file} and {other} number the classes differently. Keep one list.")
    if "" in longest:
        raise TraplineError(
            f"{listing.root / files[lists.index(longest)]}, line {longest.index('') + 1} is blank, "
            "so the classes after it could have either number. Remove the line, or put a name on it."
        )
    return dict(enumerate(longest))


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise TraplineError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
