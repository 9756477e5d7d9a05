"""Several detectors on the same images, and on the same bootstrap draws."""

from dataclasses import asdict
from typing import Any

import numpy as np

from trapline.data.catalog import Catalog
from trapline.evaluation.entrants import WHOLE, Entrant
from trapline.evaluation.intervals import DIFFERENCE
from trapline.evaluation.resampling import RESAMPLES, Resampling
from trapline.evaluation.scores import SPECIES_METRICS, Scores
from trapline.evaluation.thesis import PUBLISHED_MAP50, is_cct20, thesis_scores
from trapline.progress import progress

HELD_OUT = ("trans_test", "trans_val", "cis_test", "cis_val", WHOLE)


def comparison(
    truth: Catalog, models: dict[str, list[Entrant]], seed: int, resamples: int = RESAMPLES
) -> dict[str, Any]:
    """Each model's held-out scores, and its paired difference from the first. A model's seeds are averaged."""
    entrants = [each for seeds in models.values() for each in seeds]
    held_out = truth.in_splits(*HELD_OUT).fully_labelled()
    shared = held_out.where(held_out.images["file"].isin(frozenset.intersection(*(each.files for each in entrants))))
    notes = [f"{name}: {note}" for name, seeds in models.items() for each in seeds for note in each.notes]
    if left_out := len(held_out.images) - len(shared.images):
        notes.append(f"{left_out:,} held-out images are left out, because not every model can be scored on them.")
    splits = [split for split in HELD_OUT if (shared.images["split"] == split).any()]
    official = is_cct20(Catalog.concat(truth.in_splits("train"), shared))
    return {
        "models": {
            name: {"seeds": len(seeds), "history": seeds[0].history, **seeds[0].facts} for name, seeds in models.items()
        },
        "splits": {
            split: _split(shared.in_splits(split), models, seed, resamples)
            for split in progress(splits, "Comparing", unit="split")
        },
        "published": _beside_published(shared, models, seed, resamples) if official else None,
        "notes": notes,
    }


def _split(truth: Catalog, models: dict[str, list[Entrant]], seed: int, resamples: int) -> dict[str, Any]:
    resampling, rng = Resampling.of(truth.images, seed, resamples), np.random.default_rng(seed)
    scores = {name: [Scores(truth, each.detections, resampling) for each in seeds] for name, seeds in models.items()}
    first = next(iter(scores.values()))[0]
    judged_by = "map50_supported" if first.supported.any() else "map50"
    if not all(each.species for seeds in models.values() for each in seeds):
        judged_by = "agnostic_ap50"
    rows, baseline = {}, None
    for name, seeds in scores.items():
        species = models[name][0].species
        metrics = (*SPECIES_METRICS, "agnostic_ap50") if species else ("agnostic_ap50",)
        draws = {metric: _over_seeds([each.draws(metric) for each in seeds], rng) for metric in metrics}
        row: dict[str, Any] = {m: asdict(resampling.score(each, first.boxes(m))) for m, each in draws.items()}
        by_class = zip(first.matches.classes, first.matches.boxes_by_class, strict=True) if species else ()
        row["classes"] = {
            label: asdict(resampling.score(_over_seeds([each.ap50[index] for each in seeds], rng), boxes))
            for index, (label, boxes) in enumerate(by_class)
        }
        if baseline is None:
            baseline = draws[judged_by]
        else:
            difference = resampling.estimate(draws[judged_by] - baseline, first.boxes(judged_by), DIFFERENCE)
            verdict = "not measured" if difference.value is None else "no difference"
            if difference.excludes_zero:
                verdict = "better" if (difference.value or 0) > 0 else "worse"
            row |= {"difference": asdict(difference), "verdict": verdict}
        rows[name] = row
    counts = {"images": len(truth.images), "boxes": len(truth.boxes), "cameras": truth.images["location"].nunique()}
    return counts | {"interval_over": resampling.over, "judged_by": judged_by, "models": rows}


def _over_seeds(draws: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """The mean of the seeds. Each draw also gets the error of that mean, by Student's t."""
    mean = np.mean(draws, axis=0)
    if len(draws) > 1:
        error = np.std([each[0] for each in draws], ddof=1) / np.sqrt(len(draws))
        mean[1:] += error * rng.standard_t(len(draws) - 1, len(mean) - 1)
    return mean


def _beside_published(truth: Catalog, models: dict[str, list[Entrant]], seed: int, resamples: int) -> dict[str, Any]:
    """By model and split: the published mAP50, and ours by the same protocol, of the first seed."""
    table: dict[str, Any] = {
        name: {split: {"published": figure, "measured": None} for split, figure in figures.items()}
        for name, figures in PUBLISHED_MAP50.items()
    }
    for name, (entrant, *_) in models.items():
        for split in PUBLISHED_MAP50["yolov8s"] if entrant.species else ():
            measured = thesis_scores(truth.in_splits(split), entrant.detections, seed, resamples)["thesis_map50"]
            table.setdefault(name, {}).setdefault(split, {"published": None})["measured"] = asdict(measured)
    return table
