"""How many swapped training labels does the audit put in the top tenth of its list?

    python benchmarks/swapped_labels.py PROJECT

PROJECT is a folder where `trapline run` has finished. Its first arm is trained, evaluated and audited again in a
temporary folder, with the features in its store, or in the one that TRAPLINE_STORE names.
"""

import argparse
import contextlib
import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from trapline.data.catalog import VAL_SPLITS, Catalog
from trapline.project.layout import Project
from trapline.stages.graph import STAGES
from trapline.stages.params import Params
from trapline.stages.runner import run_stage

TARGET = 0.8


def choose_swaps(train: Catalog, share: float, seed: int) -> dict[str, str]:
    """Another class, at random, for that share of the boxes. Only lone boxes, whose copies can be traced."""
    rng = np.random.default_rng(seed)
    chosen = train.boxes.drop_duplicates("file", keep=False).sample(round(share * len(train.boxes)), random_state=rng)
    return {box.file: str(rng.choice([c for c in train.classes if c != box.label])) for box in chosen.itertuples()}


def relabel(catalog: Catalog, swaps: dict[str, str], key: str) -> Catalog:
    swapped = catalog.boxes["file"].map(catalog.images.set_index("file", drop=False)[key]).map(swaps)
    return replace(catalog, boxes=catalog.boxes.assign(label=catalog.boxes["label"].where(swapped.isna(), swapped)))


def audited_labels(project: Project, swaps: dict[str, str], scratch: Path) -> pd.DataFrame:
    params = Params.load(project.params_file)
    only_labels = params.audit.model_copy(update={"max_images": 1, "covered": 0, "moved": 0, "pictures": 0})
    params = params.model_copy(update={"audit": only_labels})
    folders = {name: scratch / name for name in ("splits", "located", "augmented", "model", "evaluation", "audit")}
    folders["catalog"] = project.path("catalog")
    relabel(Catalog.load(project.path("splits")).in_splits("train", *VAL_SPLITS), swaps, "file").save(folders["splits"])
    relabel(Catalog.load(project.path("located")), swaps, "file").save(folders["located"])
    relabel(Catalog.load(project.path("augmented")), swaps, "source").save(folders["augmented"])
    (folders["augmented"] / "pictures").symlink_to(project.path("augmented") / "pictures")
    for stage in (STAGES[name] for name in ("train", "evaluate", "audit")):
        inputs = {name: folders[name] for name in stage.inputs}
        run_stage(stage.name, params, inputs, folders[stage.output], params.active[0])
    return pd.read_csv(folders["audit"] / "labels.csv", dtype={"file": str})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("--share", type=float, default=0.05)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    project = Project(args.project.resolve())
    os.environ["TRAPLINE_STORE"] = str(Path(os.environ.get("TRAPLINE_STORE", project.private / "store")).resolve())
    os.environ.pop("MLFLOW_TRACKING_URI", None)  # A run on spoilt labels belongs on no server.

    train = Catalog.load(project.path("splits")).in_splits("train").fully_labelled()
    swaps = choose_swaps(train, args.share, args.seed)
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        ranked = audited_labels(project, swaps, Path(scratch))
    ranked["swapped"] = ranked["file"].isin(swaps) & (ranked["problem"] == "wrong label")
    print(f"{len(swaps)} of {len(train.boxes)} training labels swapped, seed {args.seed}")
    shares = []
    for name, rows in (("the whole list", ranked), ("its train rows", ranked[ranked["split"] == "train"])):
        found = rows["swapped"].head(len(rows) // 10).sum()
        shares.append(found / len(swaps))
        print(f"In the top tenth of {name} ({len(rows) // 10} of {len(rows)}): {found}, or {shares[-1]:.0%}")
    return int(shares[0] < TARGET)


if __name__ == "__main__":
    raise SystemExit(main())
