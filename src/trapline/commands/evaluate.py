"""`trapline.evaluate`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from trapline.data.catalog import SPLITS
from trapline.errors import TraplineError
from trapline.evaluation.assessment import Assessment, Assessor
from trapline.evaluation.entrants import THRESHOLD, WHOLE, from_results, read_truth
from trapline.evaluation.selection import only
from trapline.project.params_file import params_here


def evaluate(
    results: str | Path,
    truth: str | Path,
    threshold: float = THRESHOLD,
    seed: int | None = None,
    rename: Mapping[str, str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Assessment:
    """Score a MegaDetector or SpeciesNet file against a labelled folder: whole (`all`), and by any published split.

    `rename` takes the file's names for species to the labels'. The labels are read as `check` reads them: by the
    current folder's `params.yaml`, if there is one, and `settings`.
    """
    if not 0 <= threshold <= 1:
        raise TraplineError(f"The threshold can't be {threshold}. Give a confidence between 0 and 1.")
    params = params_here(settings)
    labels, seed = read_truth(Path(truth), params.ingest), params.seed if seed is None else seed
    entrant = from_results(labels, Path(results), rename)
    labels = only(labels, labels.images["file"].isin(entrant.files))
    if labels.images.empty:
        raise TraplineError(
            f"{results} has a result for no labelled image, or for no whole tagged sequence. Run the detector again."
        )
    assessor = Assessor(params.evaluate, seed, threshold, entrant.species, entrant.notes, by_light=False)
    published = tuple(split for split in SPLITS if (labels.images["split"] == split).any())
    by_split = assessor.assess(labels, entrant.detections, published)
    whole = assessor.assess(replace(labels, images=labels.images.assign(split=WHOLE)), entrant.detections, (WHOLE,))
    splits = by_split.details["splits"] | whole.details["splits"]
    return Assessment(by_split.metrics | whole.metrics, by_split.details | {"splits": splits})
