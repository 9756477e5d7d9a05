"""How good a model is on a new camera and where it fails, in sentences, from an assessment's details."""

from typing import Any

from trapline.data.labels import category
from trapline.report.wording import CAUSE_NAMES, SPLIT_NAMES, Figure, counted, measured, with_interval

_PLURALS = {"animal": "animals", "person": "people", "vehicle": "vehicles"}
ENOUGH = 10
"""Boxes behind a species or camera before it is named as a weakness."""
STANDS_OUT = 0.05


def lead_split(details: dict[str, Any]) -> str:
    """The split that says most about a new camera."""
    parts = details["splits"]
    order = [split for split in SPLIT_NAMES if split in parts]
    return max(order, key=lambda split: (parts[split]["counts"]["boxes"] > 0, parts[split]["counts"]["images"] > 0))


def main_metric(figures: dict[str, Figure]) -> str:
    return next((name for name in ("map50_supported", "map50") if measured(figures[name])), "agnostic_ap50")


def how_good(details: dict[str, Any]) -> list[str]:
    split = lead_split(details)
    counts, figures = details["splits"][split]["counts"], details["splits"][split]["figures"]
    cameras, sentences = counted(counts["cameras"], "camera"), []
    kinds = {category(label) for label in details["splits"][split]["classes"]}
    subjects = " and ".join(plural for kind, plural in _PLURALS.items() if kind in kinds)
    where = f"On {cameras} that it never saw in training"
    if not split.startswith("trans"):
        sentences.append("No new camera could be scored, so there is no trans score: expect worse on a new camera.")
        where = "On its own training images" if split == "train" else f"On other images from {cameras} that it knows"
    if measured(figures["agnostic_recall"]):
        sentences.append(
            f"{where}, it finds {figures['agnostic_recall']['value']:.0%} of the {counts['boxes']:,} "
            f"labelled {subjects}, and both finds and names {figures['recall']['value']:.0%}."
        )
    if measured(figures["precision"]):
        sentences.append(f"Of the boxes it draws, {figures['precision']['value']:.0%} are right in place and species.")
    if split == "trans_val":
        sentences.append("These cameras also chose its threshold, so the figures may flatter it a little.")
    return sentences


def where_it_fails(details: dict[str, Any]) -> list[str]:
    part = details["splits"][lead_split(details)]
    figures, sentences = part["figures"], []
    cause = max(CAUSE_NAMES, key=lambda name: figures[name]["value"] or 0)
    if (figures[cause]["value"] or 0) >= 0.005:
        sentences.append(f"It loses most to {CAUSE_NAMES[cause]}: {with_interval(figures[cause])} of mAP50.")
    if weakest := _weakest(part["classes"]):
        sentences.append(f"Its weakest common species is {weakest}.")
    mix_ups = [cell for cell in part["confusion"] if None not in cell.values() and cell["truth"] != cell["predicted"]]
    if mix_ups and details["species"]:
        true, named, count = (mix_ups[0][key] for key in ("truth", "predicted", "count"))
        sentences.append(f"Its commonest mix-up is to take {true} for {named} ({counted(count, 'time')}).")
    if weakest := _weakest({name: row["agnostic_ap50"] for name, row in part["cameras"].items()}):
        sentences.append(f"It finds animals least well on camera {weakest}.")
    day, night = (part["light"][light]["agnostic_ap50"] for light in ("day", "night"))
    if measured(day) and measured(night) and (day["high"] < night["low"] or night["high"] < day["low"]):
        worse = "by day" if day["value"] < night["value"] else "at night"
        sentences.append(
            f"It finds fewer animals {worse}: AP50 {day['value']:.2f} by day, {night['value']:.2f} at night."
        )
    gap = figures.get("cis_trans_gap_shared")
    if gap and measured(gap) and gap["low"] > 0:
        sentences.append(f"On the same species, a new camera costs it {with_interval(gap)} of mAP50.")
    return sentences


def empty_filter(details: dict[str, Any]) -> str:
    """What a threshold that keeps nearly every animal image would save."""
    threshold, keep = details["keep_threshold"], f"{details['keep_animals'] * 100:g}%"
    if threshold is None:
        return "There are no validation images of animals to choose a threshold for removing empties on."
    if threshold == 0:
        return f"No threshold keeps {keep} of the validation images of animals: too many get no box at all."
    split = lead_split(details)
    kept, removed = (details["splits"][split]["figures"][name] for name in ("animals_kept", "empties_removed"))
    sentence = f"A threshold of {threshold:g} keeps {keep} of the validation images of animals."
    if measured(kept):
        sentence += f" On {split} it keeps {with_interval(kept, '.0%')} of {counted(kept['count'], 'animal image')}."
    if measured(removed):
        return f"{sentence} It removes {with_interval(removed, '.0%')} of {counted(removed['count'], 'empty image')}."
    return f"{sentence} That split has no empty image, so the share that it removes is not measured."


def _weakest(figures: dict[str, Figure]) -> str | None:
    common = {name: figure for name, figure in figures.items() if figure["count"] >= ENOUGH}
    if len(common) < 2:
        return None
    name = min(common, key=lambda name: common[name]["value"])
    if max(figure["value"] for figure in common.values()) - common[name]["value"] < STANDS_OUT:
        return None
    return f"{name}: AP50 {with_interval(common[name])} on {counted(common[name]['count'], 'box')}"
