"""The report of a run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.data.privacy import files_with_people
from trapline.data.sample import SAMPLE_CAMERA_PREFIX
from trapline.evaluation.assessment import Assessment
from trapline.evaluation.comparison import comparison
from trapline.evaluation.entrants import Entrant, from_arm
from trapline.evaluation.selection import CROSS_VAL, only
from trapline.files import read_json
from trapline.report import findings, summary
from trapline.report.examples import MOST_SUSPECTS, Examples
from trapline.report.page import jpeg_uri, render


@dataclass(frozen=True)
class ArmResults:
    entrant: Entrant
    assessment: Assessment
    audit_folder: Path
    audit: dict[str, Any]
    export: dict[str, Any]

    @classmethod
    def load(cls, truth: Catalog, model: Path, evaluation: Path, audit: Path, export: Path) -> "ArmResults":
        entrant, assessment = from_arm(truth, model, evaluation, export), Assessment.load(evaluation)
        return cls(entrant, assessment, audit, read_json(audit / "audit.json"), read_json(export / "export.json"))


def run_page(
    truth: Catalog, pictures: Pictures, arms: dict[str, ArmResults], sheets: dict[str, Path], **records: Any
) -> str:
    """About the first arm, with the others beside it. `records` are the other stages' JSON files, by name."""
    name, first = next(iter(arms.items()))
    details, entrants = first.assessment.details, [arm.entrant for arm in arms.values()]
    split = findings.lead_split(details)
    entrants += [each.folds for each in entrants if each.folds]
    hidden = set().union(*(files_with_people(truth, each.detections) for each in entrants))
    examples = Examples(pictures, hidden)
    folds = first.entrant.folds if split == CROSS_VAL else None
    entrant = folds or first.entrant
    scored = truth if folds else truth.in_splits(split)
    scored = only(scored, scored.images["file"].isin(entrant.files))
    if details["splits"][split]["scored_on"] == "tags":
        outcomes = examples.tag_outcomes(scored, entrant.detections, details["threshold"])
    else:
        outcomes = examples.outcomes(scored.fully_labelled(), entrant.detections, details["threshold"])
    # The sheets were drawn before any model had looked for people whom the labels miss.
    sheets_are_safe = not _in_train(truth, hidden - files_with_people(truth))
    return render(
        "report.html",
        name=name,
        arms=arms,
        details=details,
        split=split,
        part=details["splits"][split],
        findings=findings,
        summary=summary,
        is_sample=bool(truth.images["location"].str.startswith(SAMPLE_CAMERA_PREFIX).all()),
        comparison=comparison(truth, {arm: [each.entrant] for arm, each in arms.items()}, details["seed"]),
        outcomes=outcomes,
        heat=examples.heat_side_by_side({arm: (each.audit_folder, each.audit) for arm, each in arms.items()}),
        audit_pictures={
            arm: {
                kind: examples.from_audit(each.audit_folder, each.audit[kind], 4)
                for kind in ("feature_maps", "moved_pictures")
            }
            for arm, each in arms.items()
        },
        suspects=examples.from_audit(first.audit_folder, first.audit["labels"]["pictures"], MOST_SUSPECTS),
        sheets={key: jpeg_uri(path.read_bytes()) for key, path in sheets.items() if sheets_are_safe and path.exists()},
        withheld=len(hidden),
        **records,
    )


def _in_train(truth: Catalog, files: set[str]) -> bool:
    return bool(truth.images.loc[truth.images["split"] == "train", "file"].isin(files).any())
