"""How good a model is on a new camera and where it fails, in sentences, from an assessment's details."""

from typing import Any

from trapline.data.labels import category
from trapline.report.wording import CAUSE_NAMES, SPLIT_NAMES, Basis, Figure, basis, counted, measured, with_interval

_PLURALS = {"animal": "animals", "person": "people", "vehicle": "vehicles"}
ENOUGH = 10
"""Labels behind a species or camera before it is named as a weakness."""
STANDS_OUT = 0.05


def lead_split(details: dict[str, Any]) -> str:
    """The split that says most about a new camera."""
    parts = details["splits"]
    order = [split for split in SPLIT_NAMES if split in parts]
    return max(order, key=lambda split: (bool(parts[split]["classes"]), parts[split]["counts"]["images"] > 0))


def main_metric(part: dict[str, Any]) -> str:
    on = basis(part)
    return next((name for name in (on.supported, on.plain) if measured(part["figures"][name])), on.agnostic)


def how_good(details: dict[str, Any]) -> list[str]:
    split = lead_split(details)
    part, sentences = details["splits"][split], []
    cameras = counted(part["counts"]["cameras"], "camera")
    where = f"On {cameras} that it never saw in training"
    if split == "cross_val":
        where = f"On {cameras}, each left out of a training of its own"
    elif not split.startswith("trans"):
        sentences.append("No new camera could be scored, so there is no trans score: expect worse on a new camera.")
        where = "On its own training images" if split == "train" else f"On other images from {cameras} that it knows"
    sentences += (_by_tags if part["scored_on"] == "tags" else _by_boxes)(part, where)
    if split in ("trans_val", "cross_val"):
        sentences.append("These cameras also chose its threshold, so the figures may flatter it a little.")
    return sentences


def _by_boxes(part: dict[str, Any], where: str) -> list[str]:
    figures, kinds, sentences = part["figures"], set(map(category, part["classes"])), []
    subjects = " and ".join(plural for kind, plural in _PLURALS.items() if kind in kinds)
    if measured(figures["agnostic_recall"]):
        sentences.append(
            f"{where}, it finds {figures['agnostic_recall']['value']:.0%} of the {part['counts']['boxes']:,} "
            f"labelled {subjects}, and both finds and names {figures['recall']['value']:.0%}."
        )
    if measured(figures["precision"]):
        sentences.append(f"Of the boxes it names, {figures['precision']['value']:.0%} are right in place and species.")
    return sentences


def _by_tags(part: dict[str, Any], where: str) -> list[str]:
    accuracy, recall, precision = (part["figures"][n] for n in ("species_accuracy", "event_recall", "event_precision"))
    sentences = [f"{where}, it reports {recall['value']:.0%} of the {counted(recall['count'], 'tagged sighting')}."]
    if measured(precision):
        sentences.append(f"Of the species that it reports in an event, {precision['value']:.0%} are there.")
    if measured(accuracy):
        images = counted(accuracy["count"], "image")
        sentences.append(f"Its first choice of species is right in {accuracy['value']:.0%} of {images}.")
    return sentences


def where_it_fails(details: dict[str, Any]) -> list[str]:
    part = details["splits"][lead_split(details)]
    figures, on, sentences = part["figures"], basis(part), []
    cause = max(CAUSE_NAMES, key=lambda name: figures[name]["value"] or 0)
    if part["scored_on"] == "boxes" and (figures[cause]["value"] or 0) >= 0.005:
        sentences.append(f"It loses most to {CAUSE_NAMES[cause]}: {with_interval(figures[cause])} of mAP50.")
    if weakest := _weakest(part["classes"], on):
        sentences.append(f"Its weakest common species is {weakest}.")
    mix_ups = [cell for cell in part["confusion"] if None not in cell.values() and cell["truth"] != cell["predicted"]]
    mix_ups = [cell for cell in mix_ups if cell["predicted"] != details["unknown"]]
    if mix_ups and details["species"]:
        true, named, count = (mix_ups[0][key] for key in ("truth", "predicted", "count"))
        sentences.append(f"Its commonest mix-up is to take {true} for {named} ({counted(count, 'time')}).")
    if weakest := _weakest({name: row[on.agnostic] for name, row in part["cameras"].items()}, on):
        sentences.append(f"It finds animals least well on camera {weakest}.")
    day, night = (part["light"][light][on.agnostic] for light in ("day", "night"))
    if measured(day) and measured(night) and (day["high"] < night["low"] or night["high"] < day["low"]):
        worse = "by day" if day["value"] < night["value"] else "at night"
        sentences.append(
            f"It finds fewer animals {worse}: {on.ap} {day['value']:.2f} by day, {night['value']:.2f} at night."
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
    ground = "the validation cameras" if details["keep_chosen_on"] == "val" else details["keep_chosen_on"]
    sentence = f"A threshold of {threshold:g} keeps {keep} of the animal images of {ground}, where it was chosen."
    if measured(kept):
        sentence += f" On {split} it keeps {with_interval(kept, '.0%')} of {counted(kept['count'], 'animal image')}."
    if measured(removed):
        return f"{sentence} It removes {with_interval(removed, '.0%')} of {counted(removed['count'], 'empty image')}."
    return f"{sentence} That split has no empty image, so the share that it removes is not measured."


def unknown_species(part: dict[str, Any]) -> list[str]:
    """How often the model declines to name a species, and whether it does so where it should."""
    boxes, unlearnt, learnt = (
        part["figures"][name] for name in ("unknown_boxes", "unlearnt_called_unknown", "learnt_called_unknown")
    )
    if not measured(boxes) or not (boxes["value"] or measured(unlearnt)):
        return []
    unknown = round(boxes["value"] * boxes["count"])
    sentences = [f"Of its {counted(boxes['count'], 'box')}, {unknown:,} came out as an animal of unknown species."]
    for figure, which in ((unlearnt, "a species that it never learnt"), (learnt, "a species that it learnt")):
        if measured(figure):
            sentences.append(
                f"In the {counted(figure['count'], 'image')} of {which} where it found something, "
                f"it said unknown in {with_interval(figure, '.0%')}."
            )
    return sentences


def _weakest(figures: dict[str, Figure], on: Basis) -> str | None:
    common = {name: figure for name, figure in figures.items() if figure["count"] >= ENOUGH}
    if len(common) < 2:
        return None
    name = min(common, key=lambda name: common[name]["value"])
    if max(figure["value"] for figure in common.values()) - common[name]["value"] < STANDS_OUT:
        return None
    return f"{name}: {on.ap} {with_interval(common[name])} on {counted(common[name]['count'], on.noun)}"
