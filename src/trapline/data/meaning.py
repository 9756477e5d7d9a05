"""What labels mean: which say empty, which are too vague to be a class, and what that makes of each image."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY
from trapline.data.catalog import among
from trapline.data.formats.contract import EMPTY, UNKNOWN
from trapline.data.labels import category
from trapline.data.listing import fold
from trapline.data.masks import MASK
from trapline.data.params import IngestParams
from trapline.progress import say

_EMPTY = re.compile(
    r"empty|empties|blanks?|nothing|none|no animals?|background|false triggers?|misfire|ghost|leer|vide"
)
_UNREVIEWED = re.compile(r"unreviewed|untagged|unclassified|unlabell?ed|unsorted|not reviewed|no cv result|to ?do")
_UNKNOWN = re.compile(r"(unknown|unidentified|unidentifiable|unsure|undefined|unk|unid)( .*)?|\?+")
_COARSE = re.compile(r"animals?|animalia|mammals?|mammalia|other|other animal")


def label_key(label: str) -> str:
    return re.sub(r"[\s_-]+", " ", fold(label)).strip()


def says_empty(label: str) -> bool:
    return bool(_EMPTY.fullmatch(label_key(label)))


def one_spelling(names: pd.Series) -> pd.Series:
    """Names that differ only in letter case or spacing become the commonest of them."""
    counts = names.value_counts()
    spellings: dict[str, str] = {}
    tidy = {name: " ".join(name.split()) for name in counts.index}
    for name in sorted(counts.index, key=lambda name: (-counts[name], name)):
        spellings.setdefault(fold(tidy[name]), tidy[name])
    return names.map({name: spellings[fold(text)] for name, text in tidy.items()}).astype("str")


def interpret(images: pd.DataFrame, marks: pd.DataFrame, params: IngestParams) -> tuple[pd.DataFrame, ...]:
    """The `status`, `person` and `unnamed` of each image, the boxes, and the tags."""
    files = images["file"]
    if params.sequence_tags:
        marks = _given_to_sequences(marks, images)
    people = [label for label in marks["label"].dropna().unique() if category(label) == "person"]
    person = among(files, marks.loc[marks["label"].isin(people), "file"]) | images["shows_person"].notna()

    meanings = _meanings(list(marks["label"].dropna().unique()), marks.loc[marks["coarse"], "label"].unique(), params)
    marks = marks[~marks["label"].isin([label for label, meant in meanings.items() if meant is None])]
    marks = marks.assign(label=one_spelling(marks["label"].map(meanings).astype("str")))
    # A frame's own label says more than its sequence's.
    marks = marks[~(marks["by_sequence"] & among(marks["file"], marks.loc[~marks["by_sequence"], "file"]))]

    empty, vague = marks["label"].eq(EMPTY), marks["label"].eq(UNKNOWN)
    boxes = marks.loc[marks["boxed"] & ~empty & ~vague].filter(["file", "label", *XYXY, MASK])
    tags = marks.loc[~marks["boxed"] & ~empty & ~vague, ["file", "label", "by_sequence"]].drop_duplicates()
    has_box = tags.merge(boxes[["file", "label"]].drop_duplicates(), how="left", indicator=True)["_merge"].eq("both")
    tags = tags[~has_box.to_numpy()]

    kinds = pd.concat([tags["file"], marks.loc[vague, "file"]]), boxes["file"], marks.loc[empty, "file"]
    status = np.select([among(files, kind) for kind in kinds], ["tagged", "boxed", "empty"], "unreviewed")
    meant = {"status": pd.Series(status, files.index, "str"), "person": person}
    return pd.DataFrame(meant | {"unnamed": among(files, marks.loc[vague, "file"])}), boxes, tags


def _given_to_sequences(marks: pd.DataFrame, images: pd.DataFrame) -> pd.DataFrame:
    """Every frame gets its sequence's tags. A box is still its frame's own, and so is `empty`."""
    frames = images[["file", "sequence"]]
    is_tag = ~marks["boxed"] & marks["label"].notna()
    tags = marks[is_tag].merge(frames).drop(columns="file").drop_duplicates(["sequence", "label"])
    empty = marks["label"].isin(list(filter(says_empty, tags["label"].unique())))
    given = tags.merge(frames).drop(columns="sequence").assign(by_sequence=True)
    # A sequence's only tag for an animal may be on a frame that is flagged as empty too.
    own = ~is_tag | (empty & ~among(marks["file"], marks.loc[is_tag & ~empty, "file"]))
    return pd.concat([marks[own], given], ignore_index=True)


def _meanings(labels: list[str], above_species: Iterable[str], params: IngestParams) -> dict[str, str | None]:
    """Each label's class, or `EMPTY`, or `UNKNOWN`, or None if it only says that nobody has looked.

    A name that `rename` gives is a class, whatever the format's rank for it.
    """
    renames = {label_key(old): new for old, new in params.rename.items()}
    if unused := [old for old in params.rename if label_key(old) not in set(map(label_key, labels))]:
        say(f"ingest.rename: no image is labelled {', '.join(map(repr, unused))}.")
    names = {label: renames.get(label_key(label), label) for label in labels}
    ranked = {label_key(label) for label in above_species if category(label) == "animal"}
    coarse = (ranked - set(map(label_key, renames.values()))) | set(map(label_key, params.coarse))
    kinds = (_EMPTY, _UNREVIEWED, _UNKNOWN, _COARSE)
    species = {
        label_key(name)
        for name in names.values()
        if category(name) == "animal" and not any(kind.fullmatch(label_key(name)) for kind in kinds)
    } - coarse

    def meaning(name: str) -> str | None:
        plain = label_key(name)
        if not plain or _UNREVIEWED.fullmatch(plain):
            return None
        if _EMPTY.fullmatch(plain):
            return EMPTY
        genus = re.fullmatch(r"(.+ )(sp|spp|species)\.?", plain)
        finer = [
            other for other in species - {plain} if _COARSE.fullmatch(plain) or (genus and other.startswith(genus[1]))
        ]
        return UNKNOWN if finer or plain in coarse or _UNKNOWN.fullmatch(plain) else name

    return {label: meaning(name) for label, name in names.items()}
