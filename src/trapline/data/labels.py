"""Which labels mean people or vehicles rather than wildlife."""

import re
from typing import Literal

Category = Literal["animal", "person", "vehicle"]

_PERSON_WORDS = frozenset(
    "person persons people human humans homo sapiens man men woman women child children hiker hikers hunter "
    "hunters poacher pedestrian cyclist researcher ranger staff mensch personne humain persona humano pessoa".split()
)
_VEHICLE_WORDS = frozenset(
    "vehicle vehicles car cars truck bus atv quad motorcycle motorbike bicycle bike tractor snowmobile".split()
)


def category(label: str) -> Category:
    """MegaDetector's category for a label, from the words in it."""
    words = set(re.findall(r"[^\W_]+", label.casefold()))
    if words & _PERSON_WORDS:
        return "person"
    return "vehicle" if words & _VEHICLE_WORDS else "animal"
