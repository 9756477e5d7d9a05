"""The catalog: what is known of every image, as three tables."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from trapline.files import digest

SPLITS = ("train", "cis_val", "cis_test", "trans_val", "trans_test")
VAL_SPLITS = ("cis_val", "trans_val")
TRANS_SPLITS = ("trans_val", "trans_test")
_TABLES = ("images", "boxes", "tags")


def among(names: pd.Series, others: pd.Series) -> pd.Series:
    """`names.isin(others)`, for many `others`: pandas converts text one value at a time, which takes far longer."""
    import pyarrow as pa  # A device that only predicts has none.
    import pyarrow.compute as pc

    ours, theirs = (pa.array(each.astype("str"), pa.large_string()) for each in (names, others))
    return pd.Series(pc.is_in(ours, value_set=theirs).to_numpy(zero_copy_only=False), names.index, bool)


@dataclass(frozen=True)
class Catalog:
    """Images and their labels.

    `images` has a row for each file:
        file       its path in the data folder, with forward slashes; the key of every table
        hash       of its bytes
        width, height   of the upright original
        location   its camera, as the user names it
        camera_id  from `split` on: the camera's pinned id, which outlasts a renaming
        sequence   its burst; unique across cameras
        frame      its order in the burst
        taken      local time, or NaT
        night      whether it is an infrared or dark frame
        status     `boxed` (every label has a box), `tagged` (some label has none), `empty` or `unreviewed`
        split      one of `SPLITS`; before `split`, the published one or missing
        failure    why it can't be read, or missing
        unnamed    whether it has a label such as "unknown", which says that something is there but is no class
        not_taken  how many images of its data set's archive were left out of the sample
        source     in `augment`'s output: the file that it is a copy of
    `boxes` has file, label, x1, y1, x2, y2, as shares of the upright picture. From `locate` on it also has `machine`,
    true of a model-labelled box, and that box's `confidence`. Where the data has masks, it has `mask` too.
    `tags` has file, label, by_sequence, for a label with no box. A sequence's tag is on each of its frames, and means
    that the species is in at least one of them.
    """

    images: pd.DataFrame
    boxes: pd.DataFrame
    tags: pd.DataFrame

    @classmethod
    def load(cls, folder: Path) -> "Catalog":
        return cls(*(pd.read_parquet(folder / f"{table}.parquet") for table in _TABLES))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for table in _TABLES:
            getattr(self, table).to_parquet(folder / f"{table}.parquet", index=False)

    @classmethod
    def concat(cls, *catalogs: "Catalog") -> "Catalog":
        return cls(*(pd.concat([getattr(c, table) for c in catalogs], ignore_index=True) for table in _TABLES))

    @property
    def classes(self) -> list[str]:
        """The labels that have a box, sorted."""
        return sorted(self.boxes["label"].unique())

    @property
    def labels(self) -> pd.DataFrame:
        """file, label and by_sequence, of boxes and tags alike, each once."""
        tables = (table.reindex(columns=["file", "label", "by_sequence"]) for table in (self.boxes, self.tags))
        labels = pd.concat(table.assign(by_sequence=table["by_sequence"].eq(True)) for table in tables)
        return labels.drop_duplicates(["file", "label"], ignore_index=True)

    @property
    def species(self) -> list[str]:
        """The labels that have a box or a tag, sorted."""
        return sorted({*self.boxes["label"].dropna().unique(), *self.tags["label"].dropna().unique()})

    @property
    def unnamed(self) -> pd.Series:
        """Which images hold something that no label names, alone or beside a species."""
        alone = self.images["status"].eq("tagged") & ~among(self.images["file"], self.tags["file"])
        return alone | self.images["unnamed"].eq(True) if "unnamed" in self.images else alone

    def where(self, keep: pd.Series) -> "Catalog":
        """The images that `keep` marks, with their labels."""
        images = self.images[keep].reset_index(drop=True)
        boxes, tags = (t[among(t["file"], images["file"])].reset_index(drop=True) for t in (self.boxes, self.tags))
        return replace(self, images=images, boxes=boxes, tags=tags)

    def in_splits(self, *splits: str) -> "Catalog":
        return self.where(self.images["split"].isin(splits))

    def fully_labelled(self) -> "Catalog":
        """The images where whatever lies outside the boxes is known to be background."""
        return self.where(self.images["status"].isin(["boxed", "empty"]))

    def data_hash(self) -> str:
        """Tells new data from the same data dealt another way. The test cameras, which decide nothing, don't count."""
        rest = self.where(self.images["split"].ne("trans_test"))
        return replace(rest, images=rest.images.assign(split="")).content_hash()

    def content_hash(self) -> str:
        """Changes with any picture, label, camera, sequence or split; not with the order of rows."""
        tables = self.images[["file", "hash", "location", "sequence", "status", "split"]], self.boxes, self.tags
        rows = (pd.util.hash_pandas_object(table, index=False).sort_values() for table in tables)
        return digest(*(hashes.to_numpy().tobytes() for hashes in rows))
