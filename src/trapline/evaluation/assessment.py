"""Every figure for one detector on one catalog, split by split."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from trapline.data.catalog import SPLITS, VAL_SPLITS, Catalog
from trapline.data.detections import UNKNOWN
from trapline.evaluation import operating
from trapline.evaluation.choice import scoring
from trapline.evaluation.intervals import gap
from trapline.evaluation.lost import CAUSES, lost_ap
from trapline.evaluation.params import EvaluateParams
from trapline.evaluation.resampling import Estimate
from trapline.evaluation.scores import AGNOSTIC_METRICS, SPECIES_METRICS, Scores, precision_at_recalls
from trapline.evaluation.selection import CROSS_VAL, only
from trapline.evaluation.tag_scores import TagScores
from trapline.evaluation.thesis import thesis_scores
from trapline.files import read_json, write_json
from trapline.progress import progress

_NEEDS_SPECIES = (
    *SPECIES_METRICS,
    *"precision recall accuracy species_calibration_error thesis_map50 thesis_map50_95".split(),
    *"species_map species_map_supported species_accuracy".split(),
    *"image_precision image_recall event_precision event_recall".split(),
    *"unknown_boxes unlearnt_called_unknown learnt_called_unknown".split(),
    *(f"lost_{cause}" for cause in CAUSES),
)
_GAPS = {"trans_val": "cis_val", "trans_test": "cis_test"}
_ENOUGH_TO_KEEP = 50
"""The fewest animal images of which one is 2%."""


@dataclass(frozen=True)
class Assessment:
    metrics: dict[str, dict[str, Any]]
    """By split, flat for DVC and MLflow: NAME, NAME_low, NAME_high and NAME_count. None is not measured."""
    details: dict[str, Any]
    """The thresholds, notes, and under `splits` each figure with its interval, by class, camera and light."""

    @classmethod
    def load(cls, folder: Path) -> "Assessment":
        return cls(read_json(folder / "metrics.json"), read_json(folder / "details.json"))

    def save(self, folder: Path) -> None:
        write_json(folder / "metrics.json", self.metrics)
        write_json(folder / "details.json", self.details)


@dataclass(frozen=True)
class Assessor:
    params: EvaluateParams
    seed: int
    threshold: float
    species: bool = True
    """False for a detector that only says "animal"."""
    notes: list[str] = field(default_factory=list)
    by_light: bool = True
    """False where the pictures were not opened, so that night is not known."""
    learnt: Sequence[str] | None = None
    """The model's species, where they are known."""
    response_ms: float | None = None

    def assess(
        self,
        truth: Catalog,
        detections: pd.DataFrame,
        splits: tuple[str, ...] = SPLITS,
        folds: tuple[Catalog, pd.DataFrame] | None = None,
    ) -> Assessment:
        """`folds` are the cross-validated images and their detections."""
        grounds = {split: (truth.in_splits(split), detections) for split in splits} | (
            {CROSS_VAL: folds} if folds else {}
        )
        keep_on, keep = self._keep_threshold(truth, detections, folds)
        scores, parts = {}, {}
        for split in progress(grounds, "Working out the intervals", unit="split"):
            scores[split], tags = self._scores(*grounds[split])
            parts[split] = self._split(scores[split], tags, keep)
        for trans, cis in _GAPS.items():
            if self.species and trans in scores and cis in scores:
                parts[trans]["figures"] |= {
                    "cis_trans_gap": asdict(gap(scores[cis], scores[trans])),
                    "cis_trans_gap_shared": asdict(gap(scores[cis], scores[trans], shared_only=True)),
                }
        details = {
            "threshold": self.threshold,
            "keep_threshold": keep,
            "keep_chosen_on": keep_on,
            "keep_animals": self.params.keep_animals,
            "species": self.species,
            "unknown": UNKNOWN,
            "seed": self.seed,
            "notes": self.notes,
            "splits": parts,
        }
        shared = {"keep_threshold": keep, "response_ms": self.response_ms}
        return Assessment({split: _flat(part) | shared for split, part in parts.items()}, details)

    def _keep_threshold(
        self, truth: Catalog, detections: pd.DataFrame, folds: tuple[Catalog, pd.DataFrame] | None
    ) -> tuple[str, float | None]:
        """On new cameras where they have enough animals, since a known camera's are found more surely."""
        new = truth.in_splits("trans_val")
        if folds:
            name, ground = CROSS_VAL, folds
        elif len(operating.animal_images(new)) >= _ENOUGH_TO_KEEP:
            name, ground = "trans_val", (new, detections)
        else:
            name, ground = "val", (truth.in_splits(*VAL_SPLITS), detections)
        return name, operating.keep_threshold(*ground, self.params.keep_animals)

    def _scores(self, truth: Catalog, detections: pd.DataFrame) -> tuple[Scores, TagScores]:
        """With no true box at all, the false alarms of the empty images make no box score."""
        boxed = truth if len(truth.boxes) else truth.where(pd.Series(False, truth.images.index))
        draws = self.seed, self.params.resamples
        return Scores.of(boxed, detections, *draws), TagScores.of(truth, detections, *draws)

    def _split(self, scores: Scores, tags: TagScores, keep: float | None) -> dict[str, Any]:
        truth, detections, by_tags = tags.truth, tags.detections, scoring(tags.truth) is TagScores
        shown = operating.shown_boxes(scores.truth, scores.detections, self.threshold)
        verdicts = tags.sightings.verdicts("label")
        figures = dict.fromkeys(_NEEDS_SPECIES, Estimate(None, None, None, 0, tags.resampling.over))
        figures |= self._box_figures(scores, shown) | self._tag_figures(tags, verdicts) | self._filter(tags, keep)
        figures["false_negative_rate"] = figures["animals_missed"]  # Its name in the R-CNN paper.
        errors = {
            "calibration_error": operating.calibration(scores.truth, shown, scores.resampling, True),
            "image_calibration_error": operating.image_calibration(verdicts, self.threshold, tags.resampling),
        }
        figures |= {name: error for name, (error, _) in errors.items()}
        if self.species:
            figures |= thesis_scores(truth, detections, self.seed, self.params.resamples)
        main = tags if by_tags else scores
        night, lights = truth.images["night"], {"day": False, "night": True} if self.by_light else {}
        cameras = sorted(truth.images["location"].dropna().unique())
        return {
            "counts": _counts(truth) | {"boxes": len(scores.truth.boxes)},
            "scored_on": "tags" if by_tags else "boxes",
            "interval_over": main.resampling.over,
            "figures": {name: asdict(figure) for name, figure in figures.items()},
            "classes": _by_class(main) if self.species else {},
            "class_rates": _as_dicts(tags.rates_by_class(self.threshold)) if self.species else {},
            "cameras": {name: self._slice(tags, truth.images["location"] == name, type(main)) for name in cameras},
            "light": {name: self._slice(tags, night == dark, type(main)) for name, dark in lights.items()},
            "curves": precision_at_recalls(main.truth, main.matches if self.species else main.agnostic_matches),
            "confusion": (
                operating.tag_confusion(verdicts, self.threshold)
                if by_tags
                else operating.confusion(scores.truth, shown)
            ),
            "reliability": errors["image_calibration_error" if by_tags else "calibration_error"][1],
        }

    def _box_figures(self, scores: Scores, shown: pd.DataFrame) -> dict[str, Estimate]:
        seen = scores.truth, shown, scores.resampling
        figures = {metric: scores.estimate(metric) for metric in AGNOSTIC_METRICS}
        figures["agnostic_precision"], figures["agnostic_recall"] = operating.box_rates(*seen, agnostic=True)
        if self.species:
            figures |= {metric: scores.estimate(metric) for metric in SPECIES_METRICS}
            figures["precision"], figures["recall"] = operating.box_rates(*seen, agnostic=False)
            figures["accuracy"] = scores.resampling.share(*operating.accuracy_trials(scores.truth, shown))
            figures["species_calibration_error"] = operating.calibration(*seen, agnostic=False)[0]
        if self.species and len(scores.truth.boxes):
            figures |= {f"lost_{cause}": lost for cause, lost in lost_ap(scores).items()}
        return figures

    def _tag_figures(self, tags: TagScores, verdicts: pd.DataFrame) -> dict[str, Estimate]:
        figures = {"presence_ap": tags.estimate("presence_ap")} | tags.rates(self.threshold, agnostic=True)
        if self.species:
            figures |= {metric: tags.estimate(metric) for metric in ("species_map", "species_map_supported")}
            figures |= tags.rates(self.threshold)
        if self.learnt is not None:
            shown = operating.shown_boxes(tags.truth, tags.detections, self.threshold)
            figures |= operating.unknown_rates(shown, verdicts, self.learnt, self.threshold, tags.resampling)
        return figures

    def _filter(self, tags: Scores, keep: float | None) -> dict[str, Estimate]:
        truth, resampling = tags.truth, tags.resampling
        top = operating.top_confidence(truth, tags.detections)
        missed, flagged = operating.image_rates(truth, operating.flagged_at(top, self.threshold), resampling)
        kept = removed = Estimate(None, None, None, 0, resampling.over)
        if keep is not None:
            kept, removed = operating.image_rates(truth, top < keep, resampling)
        return {"animals_missed": missed, "empties_flagged": flagged, "animals_kept": kept, "empties_removed": removed}

    def _slice(self, whole: TagScores, keep: pd.Series, kind: type[Scores]) -> dict[str, Any]:
        truth, draws = only(whole.truth, keep), (self.seed, self.params.resamples)
        scores = kind.of(truth, whole.detections, *draws)
        metrics = (kind.METRICS["plain"], kind.METRICS["agnostic"])[not self.species :]
        figures = {metric: scores.estimate(metric) for metric in metrics}
        images = self._filter(scores if kind is TagScores else TagScores.of(truth, whole.detections, *draws), None)
        figures |= {name: images[name] for name in ("animals_missed", "empties_flagged")}
        return {"images": len(truth.images)} | {name: asdict(figure) for name, figure in figures.items()}


def _as_dicts(rows: dict[str, dict[str, Estimate]]) -> dict[str, Any]:
    return {label: {name: asdict(figure) for name, figure in row.items()} for label, row in rows.items()}


def _by_class(scores: Scores) -> dict[str, Any]:
    rows = zip(scores.matches.classes, scores.ap, scores.matches.boxes_by_class, strict=True)
    return {label: asdict(scores.resampling.score(draws, boxes)) for label, draws, boxes in rows}


def _counts(truth: Catalog) -> dict[str, int]:
    images = truth.images
    return {
        "images": len(images),
        "unboxed_images": int((images["status"] == "tagged").sum()),
        "cameras": images["location"].nunique(),
        "sequences": images["sequence"].nunique(),
    }


def _flat(part: dict[str, Any]) -> dict[str, Any]:
    flat = {name: figure["value"] for name, figure in part["figures"].items()}
    for name, figure in part["figures"].items():
        flat |= {f"{name}_{key}": figure[key] for key in ("low", "high", "count")}
    return flat | part["counts"] | {"interval_over": part["interval_over"]}
