"""Results as lines for a terminal. Imports nothing heavy."""

import math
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

_OVERVIEW_FACTS = {"stages": "Stages", "parameters": "Parameters", "weights_bytes": "Size", "response_ms": "Response"}
_PAPER_NAMES = {"false_negative_rate": "False negatives", "accuracy": "Accuracy"}
_FACT_FORMS = {
    "stages": (1, "{:.0f}"),
    "parameters": (1e6, "{:.2f} M"),
    "bytes": (1e6, "{:.1f} MB"),
    "ms": (1, "{:,.0f} ms"),
}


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
        *promotion_sentences(read_json(out / "promotion" / "promotion.json")),
        f"Report: {out / 'report' / 'index.html'}",
    ]
    return [printable(line) for line in lines]


def promotion_sentences(promotion: dict[str, Any]) -> list[str]:
    """Of the champion, and of the edge model if an arm stood for it."""
    edge = [promotion_sentence(promotion["edge"], "the edge model")] if promotion.get("edge") else []
    return [promotion_sentence(promotion), *edge]


def promotion_sentence(promotion: dict[str, Any], title: str = "the champion") -> str:
    verdicts = {
        "promoted": f"is now {title}",
        "refused": "was not promoted" if title == "the champion" else f"was not made {title}",
        "unchanged": f"is {title} already",
        "skipped": f"was not put forward as {title.removeprefix('the ')}",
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
    rows = [["", "seeds", "parameters", "ONNX size", "ONNX time an image"]]
    rows += [[name, *model_facts(facts)] for name, facts in comparison["models"].items()]
    lines += [*text_table(rows), "", *text_table(overview(comparison))]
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
    return [str(facts["seeds"]), *(_fact(facts, key) for key in ("parameters", "bytes", "latency_ms"))]


def overview(comparison: dict[str, Any]) -> list[list[str]]:
    """One table of all the models, with its heads, one-stage models first. Test splits where there are any."""
    models, splits = comparison["models"], comparison["splits"]
    sides = (("cis_test", "cis_val"), ("trans_test", "trans_val", "all"))
    shown = [split for side in sides for split in [each for each in side if each in splits][:1]]
    columns = [(split, basis(splits[split]).plain, NAMES[basis(splits[split]).plain], ".3f") for split in shown]
    columns += [(split, key, title, ".1%") for split in shown[-1:] for key, title in _PAPER_NAMES.items()]
    facts = {key: title for key, title in _OVERVIEW_FACTS.items() if any(each.get(key) for each in models.values())}
    rows = [["Model", *facts.values(), *(f"{title}, {split}" for split, _, title, _ in columns)]]
    for name in sorted(models, key=lambda name: models[name].get("stages", math.inf)):
        figures = (with_interval(splits[split]["models"][name].get(key), form) for split, key, _, form in columns)
        rows.append([name, *(_fact(models[name], key) for key in facts), *figures])
    return rows


def _fact(facts: dict[str, Any], key: str) -> str:
    unit, form = _FACT_FORMS[key.rpartition("_")[2]]
    return form.format(facts[key] / unit) if facts.get(key) else NOT_MEASURED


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
