"""Results as lines for a terminal. Imports nothing heavy."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trapline.files import read_json
from trapline.report.findings import how_good, lead_split, where_it_fails
from trapline.report.wording import (
    NAMES,
    NOT_MEASURED,
    SPECIES_RATE_NAMES,
    SPLIT_NAMES,
    basis,
    compared_rates,
    counted,
    measured,
    printable,
    scope,
    tables,
    text_table,
    with_interval,
)


def headline(out: Path, arms: Sequence[str]) -> list[str]:
    """What a finished run says, from a project's `out` folder."""
    details = {arm: read_json(out / "arms" / arm / "evaluation" / "details.json") for arm in arms}
    first, split = details[arms[0]], lead_split(details[arms[0]])
    part = first["splits"][split]
    scores = (*basis(part).headline, "species_accuracy")
    rows = [["arm", *(NAMES[name] for name in scores), "audit", "export"]]
    for arm in arms:
        figures = details[arm]["splits"][split]["figures"]
        checks = (read_json(out / "arms" / arm / check / f"{check}.json")["status"] for check in ("audit", "export"))
        rows.append([arm, *(with_interval(figures[name]) for name in scores), *checks])
    lines = [
        "",
        *how_good(first),
        *where_it_fails(first)[:2],
        "",
        _title(split, part["counts"], part["interval_over"]),
        *text_table(rows),
        "",
        promotion_sentence(read_json(out / "promotion" / "promotion.json")),
        f"Report: {out / 'report' / 'index.html'}",
    ]
    return [printable(line) for line in lines]


def promotion_sentence(promotion: dict[str, Any]) -> str:
    verdicts = {
        "promoted": "is now the champion",
        "refused": "was not promoted",
        "unchanged": "is the champion already",
        "skipped": "was not put forward as champion",
    }
    model = f"Version {promotion['version']} of {promotion['model']}" if promotion.get("version") else "This model"
    reasons = (reason if reason.endswith(".") else f"{reason}." for reason in promotion["reasons"])
    return " ".join([f"{model} {verdicts[promotion['verdict']]}.", *reasons])


def assessment_lines(details: dict[str, Any]) -> list[str]:
    lines = []
    for split, part in details["splits"].items():
        rows = [
            [title, with_interval(figure, form), f"of {figure['count']:,}"]
            for names, form in tables(part["counts"]["boxes"] > 0, ".1%")
            for name, title in names.items()
            if (figure := part["figures"][name]) and (details["species"] or measured(figure))
        ]
        lines += [_title(split, part["counts"], part["interval_over"]), *(f"  {row}" for row in text_table(rows)), ""]
        if part["class_rates"]:
            lines += [*(f"  {row}" for row in text_table(_class_rows(part))), ""]
    notes = [f"Precision, recall, missed and flagged are at confidence {details['threshold']:g}.", *details["notes"]]
    return [*lines, *map(printable, notes)]


def _class_rows(part: dict[str, Any]) -> list[list[str]]:
    rates = [name for name in SPECIES_RATE_NAMES if name != "species_accuracy"]
    rows = [["", "events", basis(part).ap, *(NAMES[name] for name in rates)]]
    for label, row in part["class_rates"].items():
        cells = with_interval(part["classes"].get(label), ".3f"), *(with_interval(row[name], ".0%") for name in rates)
        rows.append([label, f"{row['event_recall']['count']:,}", *cells])
    return rows


def comparison_lines(comparison: dict[str, Any]) -> list[str]:
    lines = []
    for split, part in comparison["splits"].items():
        scores, rates, first = basis(part).headline, compared_rates(part), next(iter(part["models"]))
        rows = [["", *(NAMES[name] for name in scores), f"{NAMES[part['judged_by']]} less {first}'s"]]
        rate_rows = [["", *rates.values()]]
        for name, row in part["models"].items():
            difference = f"{with_interval(row['difference'], '+.3f')} {row['verdict']}" if "verdict" in row else ""
            rows.append([name, *(with_interval(row.get(metric), ".3f") for metric in scores), difference])
            rate_rows.append([name, *(with_interval(row[rate], ".0%") for rate in rates)])
        rows = rows if len(part["models"]) > 1 else [cells[:-1] for cells in rows]
        lines += [_title(split, part, part["interval_over"]), *text_table(rows), *text_table(rate_rows), ""]
    for split, part in list(comparison["splits"].items())[:1]:
        classes = {label: ap["count"] for row in part["models"].values() for label, ap in row["classes"].items()}
        rows = [[f"{basis(part).ap} on {split}", "labels", *part["models"]]]
        for label, boxes in classes.items():
            rows.append(
                [label, f"{boxes:,}", *(with_interval(row["classes"].get(label)) for row in part["models"].values())]
            )
        lines += [*text_table(rows), ""]
    rows = [["", "seeds", "parameters", "ONNX size", "time an image"]]
    rows += [[name, *model_facts(facts)] for name, facts in comparison["models"].items()]
    lines += text_table(rows)
    if published := comparison["published"]:
        rows = [["mAP50 by the thesis' protocol", "split", "measured", "published"]]
        for name, splits in published.items():
            for split, cell in splits.items():
                rows.append([name, split, with_interval(cell["measured"], ".3f"), f"{cell['published'] or '-'}"])
        lines += ["", *text_table(rows)]
    if flattery := comparison.get("random_split"):
        lines += ["", flattery_sentence(flattery)]
    return [*lines, *map(printable, comparison["notes"])]


def model_facts(facts: dict[str, Any]) -> list[str]:
    """Seeds, parameters, size and latency."""
    forms = (("parameters", 1e6, "{:.2f} M"), ("bytes", 1e6, "{:.1f} MB"), ("latency_ms", 1, "{:.0f} ms"))
    cells = (form.format(facts[key] / unit) if facts.get(key) else NOT_MEASURED for key, unit, form in forms)
    return [str(facts["seeds"]), *cells]


def flattery_sentence(flattery: dict[str, Any]) -> str:
    difference = flattery["difference"]
    verdict = "" if difference["low"] > 0 or difference["high"] < 0 else ", which is no difference"
    return (
        f"Trained and tested on a random split by image, {flattery['arm']} scores {NAMES[flattery['metric']]} "
        f"{with_interval(flattery['random'])}; on new cameras it scores {with_interval(flattery['trans'])}. "
        f"A random split flatters it by {with_interval(difference, '+.2f')}{verdict}."
    )


def _title(split: str, counts: dict[str, Any], over: str) -> str:
    boxes = [counted(counts["boxes"], "box")] if counts["boxes"] else []
    sizes = ", ".join([counted(counts["images"], "image"), *boxes, counted(counts["cameras"], "camera")])
    return f"{SPLIT_NAMES[split]} ({split}): {sizes}; {scope(over)}"
