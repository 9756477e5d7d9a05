"""How much a random split by image would have flattered an arm, measured by training it on one."""

import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trapline.data.catalog import Catalog
from trapline.errors import TraplineError
from trapline.evaluation.choice import scoring
from trapline.evaluation.entrants import Entrant
from trapline.evaluation.intervals import gap
from trapline.progress import say
from trapline.project.layout import Project
from trapline.stages.params import Params
from trapline.stages.runner import Inputs, run_stage
from trapline.stages.train import train
from trapline.store import open_store

_AS_CIS = {"trans_val": "cis_val", "trans_test": "cis_test"}


def shuffled(catalog: Catalog, seed: int) -> Catalog:
    """As many train, val and test images as before, dealt with no regard to camera or burst."""
    splits = np.random.default_rng(seed).permutation(catalog.images["split"].replace(_AS_CIS).to_numpy())
    return replace(catalog, images=catalog.images.assign(split=splits))


def flattery(project: Project, params: Params, arm: str, honest: Entrant) -> dict[str, Any]:
    """Trains in a scratch folder: nothing is registered, and the project's outputs stay as they are."""
    catalog = Catalog.load(project.path("splits"))
    trans = catalog.where((catalog.images["split"] == "trans_test") & catalog.images["file"].isin(honest.files))
    if arm not in params.arms or not trans.species:
        raise TraplineError(f"--random-split needs an arm with a trans_test score first, and '{arm}' is not one.")
    say(f"Training {arm} again, on a random split by image. This takes about as long as its first training.")
    dealt = shuffled(catalog, params.seed)
    project.private.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="random-split-", dir=project.private) as scratch:
        splits, located, augmented, model, evaluation = (
            Path(scratch, n) for n in ("splits", "located", "augmented", "model", "evaluation")
        )
        dealt.save(splits)
        data: Inputs = {"catalog": project.path("catalog"), "splits": splits}
        run_stage("locate", params, data, located)
        run_stage("augment", params, {"catalog": project.path("catalog"), "located": located}, augmented)
        model.mkdir()
        # Not through `run_stage`, which would put this training in MLflow beside the honest ones.
        train(
            arm,
            params.arm(arm),
            params.train,
            params.ingest,
            params.split.model_copy(update={"folds": 0}),
            params.seed,
            catalog=project.path("catalog"),
            splits=splits,
            located=located,
            augmented=augmented,
            store=open_store(params.store.max_gb),
            out=model,
        )
        run_stage("evaluate", params, data | {"model": model}, evaluation, arm)
        detections = pd.read_parquet(evaluation / "detections.parquet")
    kind = scoring(trans)
    random, new = (
        kind.of(truth, found, params.seed, params.evaluate.resamples)
        for truth, found in ((dealt.in_splits("cis_test"), detections), (trans, honest.detections))
    )
    metric = kind.METRICS["plain"]
    figures = {"random": random.estimate(metric), "trans": new.estimate(metric), "difference": gap(random, new)}
    return {"arm": arm, "metric": metric} | {name: asdict(figure) for name, figure in figures.items()}
