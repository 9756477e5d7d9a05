"""Which sequences of a large archive to take first, so that any number of them is a balanced sample."""

import numpy as np
import pandas as pd

from trapline.data.catalog import Catalog
from trapline.data.chance import draw
from trapline.data.formats.contract import EMPTY
from trapline.data.listing import name_of
from trapline.data.params import BudgetParams

_LONG = 30
"""Frames. A longer sequence is mostly repeats, and would use up its camera's turn."""
_NAMED = 30


def rank_sequences(catalog: Catalog, params: BudgetParams, seed: int) -> pd.DataFrame:
    """The sequences that have a species or are empty, by name, in the order to take them.

    Species take turns, and so do the cameras within each, so a species with little gives all it has. A sequence's
    place among its camera's others depends on itself alone, so new data displaces only what was taken last.
    The rows that are `required` come first: all of a rare species, and one of each camera and each species.
    """
    images = catalog.images.assign(**{status: catalog.images["status"].eq(status) for status in ("boxed", EMPTY)})
    sequences = (
        images.sort_values("frame", kind="stable")
        .groupby("sequence")
        .agg(
            **{column: (column, "first") for column in ("file", "location", "split", "taken")},
            **{flag: (flag, "any") for flag in ("boxed", EMPTY, "unnamed")},
            images=("file", "size"),
        )
    )
    rarest = _species(catalog).sort_values(["sequences", "label"]).drop_duplicates("sequence").set_index("sequence")
    sequences = sequences.join(rarest)
    sequences["label"] = sequences["label"].mask(sequences["label"].isna() & sequences[EMPTY], EMPTY)
    sequences = sequences[sequences["label"].notna() & ~(sequences["label"].eq(EMPTY) & sequences["unnamed"])]

    # By the file's name and time, which outlast a renamed folder.
    keys = zip(map(name_of, sequences["file"].tolist()), sequences["taken"].to_numpy().view("int64"), strict=True)
    sequences = sequences.assign(
        chance=[draw("subset", seed, *key) for key in keys],
        camera=sequences["location"].fillna("") + "/" + sequences["split"].fillna(""),
        unboxed=~sequences["boxed"],
        long=sequences["images"] > _LONG,
        rare=sequences["sequences"] <= params.rare_sequences,
        is_empty=sequences["label"].eq(EMPTY),
    ).sort_values(["unboxed", "long", "chance"])
    for turns, first in ((["label", "camera"], ["unboxed"]), (["label"], [])):
        sequences["place"] = sequences.groupby(turns)["images"].cumsum()
        sequences = sequences.sort_values([*first, "place", "chance"])
    sequences["required"] = sequences["rare"] | ~sequences.duplicated("camera") | ~sequences.duplicated("label")
    sequences = sequences.sort_values("required", ascending=False, kind="stable")
    share = np.where(sequences["is_empty"], params.empty_share, 1 - params.empty_share)
    sequences["place"] = sequences.groupby("is_empty")["images"].cumsum() / share
    return sequences.sort_values(["required", "place"], ascending=[False, True])[["images", "required"]]


def _species(catalog: Catalog) -> pd.DataFrame:
    """A row for each species of each sequence, with the number of `sequences` that the species has."""
    labels = pd.concat([table[["file", "label"]] for table in (catalog.boxes, catalog.tags)]).dropna()
    pairs = labels.merge(catalog.images[["file", "sequence"]])[["sequence", "label"]].drop_duplicates()
    return pairs.assign(sequences=pairs.groupby("label")["label"].transform("size"))


def describe_subset(whole: Catalog, taken: Catalog) -> str:
    def counts(catalog: Catalog) -> list[int]:
        images = catalog.images
        return [len(images), *images[["sequence", "location"]].nunique(), images["status"].eq(EMPTY).sum()]

    images, sequences, cameras, empty = (f"{a:,} of {b:,}" for a, b in zip(counts(taken), counts(whole), strict=True))
    there, here = (_species(catalog)["label"].value_counts().sort_index() for catalog in (whole, taken))
    here = here.reindex(there.index, fill_value=0)
    lines = [
        f"The sample has {images} images, in {sequences} sequences, from {cameras} cameras.",
        f"  empty: {empty} images",
    ]
    thinned = there[here < there].sort_values(ascending=False, kind="stable")
    lines += [f"  {label}: {here[label]:,} of {count:,} sequences" for label, count in thinned.head(_NAMED).items()]
    if len(thinned) > _NAMED:
        lines.append(f"  and some sequences of {len(thinned) - _NAMED:,} more species")
    if complete := list(there.index[here == there]):
        more = f" and {len(complete) - _NAMED:,} more" * (len(complete) > _NAMED)
        lines.append(f"  every sequence of: {', '.join(complete[:_NAMED])}{more}")
    return "\n".join(lines)
