"""Every figure for one detector on one catalog, split by split."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from trapline.data.catalog import SPLITS, VAL_SPLITS, Catalog
from trapline.evaluation import operating
from trapline.evaluation.intervals import gap
from trapline.evaluation.lost import CAUSES, lost_ap
from trapline.evaluation.matching import in_images
from trapline.evaluation.params import EvaluateParams
from trapline.evaluation.resampling import Estimate, Resampling
from trapline.evaluation.scores import AGNOSTIC_METRICS, SPECIES_METRICS, Scores, precision_at_recalls
from trapline.evaluation.thesis import thesis_scores
from trapline.files import read_json, write_json
from trapline.progress import progress

_NEEDS_SPECIES = (
    *SPECIES_METRICS,
    *"precision recall species_calibration_error thesis_map50 thesis_map50_95".split(),
    *(f"lost_{cause}" for cause in CAUSES),
)
_GAPS = {"trans_val": "cis_val", "trans_test": "cis_test"}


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

    def assess(self, truth: Catalog, detections: pd.DataFrame, splits: tuple[str, ...] = SPLITS) -> Assessment:
        keep = operating.keep_threshold(truth.in_splits(*VAL_SPLITS), detections, self.params.keep_animals)
        scores, parts = {}, {}
        for split in progress(splits, "Working out the intervals", unit="split"):
            part = truth.in_splits(split)
            scores[split] = self._scores(part, detections)
            parts[split] = self._split(part, detections, scores[split], keep)
        for trans, cis in _GAPS.items():
            if self.species and trans in scores and cis in scores:
                parts[trans]["figures"] |= {
                    "cis_trans_gap": asdict(gap(scores[cis], scores[trans])),
                    "cis_trans_gap_shared": asdict(gap(scores[cis], scores[trans], shared_only=True)),
                }
        details = {
            "threshold": self.threshold,
            "keep_threshold": keep,
            "keep_animals": self.params.keep_animals,
            "species": self.species,
            "seed": self.seed,
            "notes": self.notes,
            "splits": parts,
        }
        return Assessment({split: _flat(part) for split, part in parts.items()}, details)

    def _resampling(self, truth: Catalog) -> Resampling:
        return Resampling.of(truth.images, self.seed, self.params.resamples)

    def _scores(self, truth: Catalog, detections: pd.DataFrame) -> Scores:
        truth = truth.fully_labelled()
        return Scores(truth, in_images(detections, truth), self._resampling(truth))

    def _split(self, truth: Catalog, detections: pd.DataFrame, scores: Scores, keep: float | None) -> dict[str, Any]:
        detections = in_images(detections, truth)
        labelled, resampling = scores.truth, scores.resampling
        shown = operating.shown_boxes(labelled, scores.detections, self.threshold)
        unmeasured = Estimate(None, None, None, 0, resampling.over)
        figures = dict.fromkeys(_NEEDS_SPECIES, unmeasured)
        figures |= {metric: scores.estimate(metric) for metric in AGNOSTIC_METRICS}
        figures["agnostic_precision"], figures["agnostic_recall"] = operating.box_rates(
            labelled, shown, resampling, True
        )
        figures["calibration_error"], reliability = operating.calibration(labelled, shown, resampling, True)
        figures |= self._image_figures(truth, detections, keep)
        if self.species:
            figures |= {metric: scores.estimate(metric) for metric in SPECIES_METRICS}
            figures["precision"], figures["recall"] = operating.box_rates(labelled, shown, resampling, False)
            figures["species_calibration_error"] = operating.calibration(labelled, shown, resampling, False)[0]
            figures |= thesis_scores(truth, detections, self.seed, self.params.resamples)
        if self.species and len(labelled.boxes):
            figures |= {f"lost_{cause}": lost for cause, lost in lost_ap(scores).items()}
        night, lights = truth.images["night"], {"day": False, "night": True} if self.by_light else {}
        cameras = sorted(truth.images["location"].dropna().unique())
        return {
            "counts": _counts(truth) | {"boxes": len(labelled.boxes)},
            "interval_over": resampling.over,
            "figures": {name: asdict(figure) for name, figure in figures.items()},
            "classes": _by_class(scores) if self.species else {},
            "cameras": {
                name: self._slice(truth.where(truth.images["location"] == name), detections) for name in cameras
            },
            "light": {name: self._slice(truth.where(night == dark), detections) for name, dark in lights.items()},
            "curves": precision_at_recalls(labelled, scores.matches if self.species else scores.agnostic_matches),
            "confusion": operating.confusion(labelled, shown),
            "reliability": reliability,
        }

    def _image_figures(self, truth: Catalog, detections: pd.DataFrame, keep: float | None) -> dict[str, Estimate]:
        top, resampling = operating.top_confidence(truth, detections), self._resampling(truth)
        missed, flagged = operating.image_rates(truth, (top >= self.threshold) & (top > 0), resampling)
        kept = removed = Estimate(None, None, None, 0, resampling.over)
        if keep is not None:
            kept, removed = operating.image_rates(truth, top < keep, resampling)
        return {"animals_missed": missed, "empties_flagged": flagged, "animals_kept": kept, "empties_removed": removed}

    def _slice(self, truth: Catalog, detections: pd.DataFrame) -> dict[str, Any]:
        scores = self._scores(truth, detections)
        figures = {metric: scores.estimate(metric) for metric in ("map50", "agnostic_ap50")[not self.species :]}
        images = self._image_figures(truth, in_images(detections, truth), None)
        figures |= {name: images[name] for name in ("animals_missed", "empties_flagged")}
        return {"images": len(truth.images)} | {name: asdict(figure) for name, figure in figures.items()}


def _by_class(scores: Scores) -> dict[str, Any]:
    rows = zip(scores.matches.classes, scores.ap50, scores.matches.boxes_by_class, strict=True)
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
