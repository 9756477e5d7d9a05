"""Several detectors on the same images, and on the same bootstrap draws."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from trapline.data.catalog import Catalog, among
from trapline.evaluation import operating
from trapline.evaluation.choice import scoring
from trapline.evaluation.entrants import WHOLE, Entrant
from trapline.evaluation.intervals import DIFFERENCE
from trapline.evaluation.matching import positions
from trapline.evaluation.resampling import RESAMPLES
from trapline.evaluation.selection import CROSS_VAL, only, reviewed
from trapline.evaluation.tag_scores import TagScores
from trapline.evaluation.thesis import PUBLISHED_MAP50, is_cct20, thesis_scores
from trapline.progress import progress

HELD_OUT = ("trans_test", CROSS_VAL, "trans_val", "cis_test", "cis_val", WHOLE)


def comparison(
    truth: Catalog, models: dict[str, list[Entrant]], seed: int, resamples: int = RESAMPLES
) -> dict[str, Any]:
    """Each model's held-out scores, and its paired difference from the first. A model's seeds are averaged."""
    held_out = reviewed(truth.in_splits(*HELD_OUT))
    shared = _shared(held_out, models)
    notes = [f"{name}: {note}" for name, seeds in models.items() for each in seeds for note in each.notes]
    if left_out := len(held_out.images) - len(shared.images):
        notes.append(f"{left_out:,} held-out images are left out, because not every model can be scored on them.")
    grounds = {split: (shared.in_splits(split), models) for split in HELD_OUT}
    folds = {name: [e.folds for e in seeds if e.folds] for name, seeds in models.items() if all(e.folds for e in seeds)}
    if folds:
        grounds[CROSS_VAL] = _shared(reviewed(truth), folds), folds
        notes += [f"{name} was not cross-validated." for name in models if name not in folds]
    splits = [split for split in HELD_OUT if len(grounds[split][0].images)]
    official = is_cct20(Catalog.concat(truth.in_splits("train"), shared))
    return {
        "models": {
            name: {"seeds": len(seeds), "history": seeds[0].history, **seeds[0].facts} for name, seeds in models.items()
        },
        "splits": {
            each: _split(*grounds[each], seed, resamples) for each in progress(splits, "Comparing", unit="split")
        },
        "published": _beside_published(shared, models, seed, resamples) if official else None,
        "notes": notes,
    }


def _shared(truth: Catalog, models: dict[str, list[Entrant]]) -> Catalog:
    files = frozenset.intersection(*(each.files for seeds in models.values() for each in seeds))
    return only(truth, among(truth.images["file"], pd.Series(list(files), dtype="str")))


def _split(truth: Catalog, models: dict[str, list[Entrant]], seed: int, resamples: int) -> dict[str, Any]:
    kind, rng = scoring(truth), np.random.default_rng(seed)
    scores = {name: [kind.of(truth, e.detections, seed, resamples) for e in seeds] for name, seeds in models.items()}
    first = next(iter(scores.values()))[0]
    resampling, agnostic = first.resampling, kind.METRICS["agnostic"]
    all_name_species = all(each.species for seeds in models.values() for each in seeds)
    judged_by = first.headline if all_name_species else agnostic
    rows, baseline = {}, None
    for name, seeds in scores.items():
        species = models[name][0].species
        metrics = dict.fromkeys(kind.METRICS.values()) if species else (agnostic,)
        draws = {metric: _over_seeds([each.draws(metric) for each in seeds], rng) for metric in metrics}
        row: dict[str, Any] = {m: asdict(resampling.score(each, first.count(m))) for m, each in draws.items()}
        by_class = zip(first.matches.classes, first.matches.boxes_by_class, strict=True) if species else ()
        row["classes"] = {
            label: asdict(resampling.score(_over_seeds([each.ap[index] for each in seeds], rng), boxes))
            for index, (label, boxes) in enumerate(by_class)
        }
        if baseline is None:
            baseline = draws[judged_by]
        else:
            difference = resampling.estimate(draws[judged_by] - baseline, first.count(judged_by), DIFFERENCE)
            verdict = "not measured" if difference.value is None else "no difference"
            if difference.excludes_zero:
                verdict = "better" if (difference.value or 0) > 0 else "worse"
            row |= {"difference": asdict(difference), "verdict": verdict}
        rows[name] = row | _rates(truth, models[name], not all_name_species, seed, resamples)
    scored = first.truth
    return {
        "images": len(scored.images),
        "boxes": len(scored.boxes),
        "cameras": scored.images["location"].nunique(),
        "scored_on": "tags" if kind is TagScores else "boxes",
        "interval_over": resampling.over,
        "judged_by": judged_by,
        "models": rows,
    }


def _rates(truth: Catalog, seeds: list[Entrant], agnostic: bool, seed: int, resamples: int) -> dict[str, Any]:
    """By image and by event, each model at its own threshold."""
    scores = [TagScores.of(truth, each.detections, seed, resamples) for each in seeds]
    trials = [
        scored.trials(each.threshold, agnostic) | _paper_trials(scored, each)
        for scored, each in zip(scores, seeds, strict=True)
    ]
    resampling, rng, rates = scores[0].resampling, np.random.default_rng(seed), {}
    for name in [name for name in trials[0] if all(name in each for each in trials)]:
        draws = _over_seeds([resampling.share_draws(*each[name]) for each in trials], rng)
        rates[name] = asdict(resampling.proportion(draws, min(len(each[name][0]) for each in trials)))
    return rates


def _paper_trials(scored: TagScores, entrant: Entrant) -> dict[str, operating.Trials]:
    """The R-CNN paper's measures. Accuracy needs boxes and species."""
    truth, threshold = scored.truth, entrant.threshold
    flagged = operating.flagged_at(operating.top_confidence(truth, scored.detections), threshold)
    trials = {"false_negative_rate": operating.miss_trials(truth, flagged)}
    if entrant.species and len((boxed := truth.fully_labelled()).boxes):
        image, right = operating.accuracy_trials(boxed, operating.shown_boxes(boxed, scored.detections, threshold))
        trials["accuracy"] = positions(boxed.images["file"], truth.images["file"])[image], right
    return trials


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
