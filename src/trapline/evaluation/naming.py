"""Putting another model's names for species into those of the labels."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from trapline.data.detections import UNKNOWN
from trapline.data.labels import category
from trapline.data.meaning import label_key, says_empty
from trapline.errors import TraplineError
from trapline.evaluation.speciesnet import Taxon

_NO_SPECIES = {"animal", "unknown", "no cv result"}
_PLAIN_TAXA = {"aves": "bird", "rodentia": "rodent", "reptilia": "reptile", "chiroptera": "bat"}


def our_names(
    theirs: Iterable[str], ours: Sequence[str], taxa: Mapping[str, Taxon], rename: Mapping[str, str]
) -> dict[str, str]:
    """Each of their labels as one of ours, or `UNKNOWN` if it is too coarse to be a species, or else as it is."""
    spellings = {label_key(label): label for label in ours}
    if strange := [name for name in rename.values() if label_key(name) not in spellings]:
        raise TraplineError(f"--rename: no image is labelled '{strange[0]}'. The labels are: {', '.join(ours)}.")
    spellings |= {label_key(old): spellings[label_key(new)] for old, new in rename.items()}

    def ours_for(label: str) -> str:
        words, taxon = label_key(label).split(), taxa.get(label)
        names = [" ".join(words)]
        if taxon:
            # A published taxonomy's common names are as "northern raccoon", where a survey says "raccoon".
            endings = [" ".join(words[start:]) for start in range(1, len(words))] if taxon.species else []
            names += [taxon.binomial, *endings, *taxon.above, *(_PLAIN_TAXA.get(name, "") for name in taxon.above)]
        if same := next((spellings[name] for name in names if name in spellings), None):
            return same
        # An animal's common name may hold a word such as "hunter".
        if category(label) != "animal" and (not taxon or taxon.above[:1] in ((), ("homo",))):
            alike = [each for each in ours if category(each) == category(label)]
            return alike[0] if len(alike) == 1 else label
        return UNKNOWN if names[0] in _NO_SPECIES or (taxon and not taxon.species) else label

    return {label: ours_for(label) for label in theirs}


def without_blanks(detections: pd.DataFrame) -> pd.DataFrame:
    """Less the boxes that a classifier has called empty, and less that answer among the others' species."""
    blank = detections["label"].isin([label for label in detections["label"].unique() if says_empty(label)])
    return detections[~blank & ~blank.groupby([detections["file"], detections["box"]]).transform("first").astype(bool)]


def renamed(detections: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """Labels that become one pool their probabilities. A label that `names` lacks stays."""
    rows = detections.assign(label=detections["label"].map(names).fillna(detections["label"]).astype("str"))
    same = ["file", "box", "label"]
    if not rows.duplicated(same).any():
        return rows.reset_index(drop=True)
    rows["probability"] = rows.groupby(same)["probability"].transform("sum").clip(upper=1)
    rows = rows.drop_duplicates(same).assign(order=lambda rows: rows.groupby(["file", "box"], sort=False).ngroup())
    rows = rows.sort_values(["order", "probability"], ascending=[True, False], kind="stable")
    return rows.drop(columns="order").reset_index(drop=True)
