"""Pass or fail, from figures of the train and val splits."""

from typing import Any

import pandas as pd

from trapline.audit.params import AuditParams

FEWEST = 5
"""Observations that a check needs."""

_CHECKS = {
    "heat_over_chance": (
        "Does the animal get more heat than its share of the frame?",
        "The model looks away from the animals: their boxes get {value:.2f} times the heat that chance would give "
        "({low:.2f} to {high:.2f}, {count} detections; the limit is {limit:.2f}).",
    ),
    "survives_covering": (
        "Does the detection go when the animal is covered?",
        "The model detects the place, not the animal: {value:.0%} of detections remain with the animal covered "
        "({low:.0%} to {high:.0%}, {count} detections; the limit is {limit:.0%}).",
    ),
    "follows_surroundings": (
        "Does an animal keep its species in another species' frame?",
        "The model reads the species from the background or banner: {value:.0%} of moved animals took the species of "
        "their new frame ({low:.0%} to {high:.0%}, {count} animals; the limit is {limit:.0%}).",
    ),
}


def judge(figures: dict[str, Any], params: AuditParams, judge_heat: bool) -> dict[str, Any]:
    """A check fails when its whole interval is past the limit, so that a small sample fails no model by luck.

    Heat is judged at the family's own layer only: an early one responds to every edge, in any model. And it is
    judged on true boxes only: a model's heat lies on its own boxes, whatever they hold.
    """
    limits = {
        "heat_over_chance": params.min_heat_over_chance,
        "survives_covering": params.max_survival,
        "follows_surroundings": params.max_following,
    }
    checks, reasons = [], []
    for name, (question, reason) in _CHECKS.items():
        figure, limit, is_heat = figures[name], limits[name], name == "heat_over_chance"
        if figure is None or figure["low"] is None or figure["count"] < FEWEST or (is_heat and not judge_heat):
            status = "not judged"
        elif figure["high"] < limit if is_heat else figure["low"] > limit:
            status = "failed"
            reasons.append(reason.format(**figure, limit=limit))
        else:
            status = "passed"
        checks.append({"name": name, "question": question, "figure": figure, "limit": limit, "status": status})
    if reasons:
        return {"status": "failed", "reasons": reasons, "checks": checks}
    if any(check["status"] == "passed" for check in checks):
        return {"status": "passed", "reasons": [], "checks": checks}
    too_few = f"Too little to judge: {figures['detections']} detections in {figures['images']} train and val images."
    return {"status": "unsupported", "reasons": [too_few], "checks": checks}


def warnings(detections: pd.DataFrame) -> list[str]:
    """What is worth a look but decides nothing, from `measure_heat`'s table with each row's camera."""
    notes = []
    for camera, flagged in detections.groupby("location")["banner_flagged"]:
        if flagged.sum():
            notes.append(f"Camera {camera}: heat on the info banner in {flagged.sum():.0f} of {flagged.count()} maps.")
    if blank := detections["layer"].isna().sum():
        notes.append(f"{blank} of {len(detections)} detections have no map: nothing in the layer speaks for them.")
    return notes
