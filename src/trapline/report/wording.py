"""Figures and their names in words, the same in the terminal and on the page. A figure is an `Estimate` as a dict."""

from collections.abc import Sequence
from typing import Any, NamedTuple

Figure = dict[str, Any]
NOT_MEASURED = "not measured"
SPLIT_NAMES = {
    "trans_test": "New cameras, test",
    "cross_val": "New cameras, cross-validation",
    "trans_val": "New cameras, validation",
    "cis_test": "Known cameras, test",
    "cis_val": "Known cameras, validation",
    "train": "Training images",
    "all": "All images",
}
SCORE_NAMES = {
    "map50_supported": "mAP50, 10+ boxes",
    "map50": "mAP50",
    "map50_95": "mAP50-95",
    "agnostic_ap50": "AP50, any species",
    "agnostic_ap50_95": "AP50-95, any species",
}
RATE_NAMES = {
    "precision": "Precision",
    "recall": "Recall",
    "accuracy": "Accuracy",
    "agnostic_precision": "Precision, any species",
    "agnostic_recall": "Recall, any species",
}
TAG_SCORE_NAMES = {
    "species_map_supported": "Species mAP, 10+ labels",
    "species_map": "Species mAP",
    "presence_ap": "AP, animal or empty",
}
SPECIES_RATE_NAMES = {
    "species_accuracy": "Species accuracy by image",
    "image_precision": "Precision by image",
    "image_recall": "Recall by image",
    "event_precision": "Precision by event",
    "event_recall": "Recall by event",
}
PRESENCE_RATE_NAMES = {
    "agnostic_image_precision": "Precision by image, any species",
    "agnostic_image_recall": "Recall by image, any species",
    "agnostic_event_precision": "Precision by event, any species",
    "agnostic_event_recall": "Recall by event, any species",
}
FILTER_NAMES = {"animals_missed": "Animal images missed", "empties_flagged": "Empty images flagged"}
NAMES = SCORE_NAMES | TAG_SCORE_NAMES | SPECIES_RATE_NAMES | PRESENCE_RATE_NAMES
CAUSE_NAMES = {
    "lost_missed": "missed animals",
    "lost_loose": "loose boxes",
    "lost_species": "wrong species",
    "lost_false_alarms": "false alarms",
}


class Basis(NamedTuple):
    """The figures and words of a split that is scored on boxes, or on tags."""

    supported: str
    plain: str
    agnostic: str
    headline: tuple[str, ...]
    ap: str
    noun: str


_BASES = {
    "boxes": Basis(
        "map50_supported",
        "map50",
        "agnostic_ap50",
        ("map50_supported", "map50", "map50_95", "agnostic_ap50"),
        "AP50",
        "box",
    ),
    "tags": Basis("species_map_supported", "species_map", "presence_ap", tuple(TAG_SCORE_NAMES), "AP", "label"),
}


def basis(part: dict[str, Any]) -> Basis:
    return _BASES[part["scored_on"]]


def tables(any_boxes: bool, share: str) -> list[tuple[dict[str, str], str]]:
    """The figures to list, in groups with their format."""
    boxes = [(SCORE_NAMES, ".3f"), (RATE_NAMES, share)] if any_boxes else []
    return [*boxes, (TAG_SCORE_NAMES, ".3f"), (SPECIES_RATE_NAMES | PRESENCE_RATE_NAMES | FILTER_NAMES, share)]


def compared_rates(part: dict[str, Any]) -> dict[str, str]:
    """Of a comparison's split: by species, unless a model names none."""
    return SPECIES_RATE_NAMES if "species_accuracy" in next(iter(part["models"].values())) else PRESENCE_RATE_NAMES


def measured(figure: Figure | None) -> bool:
    return figure is not None and figure["value"] is not None


def value(figure: Figure, form: str) -> str:
    return format(figure["value"], form)


def number(amount: float | None, form: str) -> str:
    return NOT_MEASURED if amount is None else form.format(amount)


def span(figure: Figure, form: str = ".2f") -> str:
    return "no interval" if figure["low"] is None else f"{figure['low']:{form}} to {figure['high']:{form}}"


def with_interval(figure: Figure | None, form: str = ".2f") -> str:
    return f"{figure['value']:{form}} ({span(figure, form)})" if figure and measured(figure) else NOT_MEASURED


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("x") else "s")


def scope(over: str) -> str:
    return "95% intervals over cameras" if over == "cameras" else "95% intervals over sequences: these cameras only"


def text_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Columns padded to line up. What a terminal would obey in a name is shown as a question mark."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)
