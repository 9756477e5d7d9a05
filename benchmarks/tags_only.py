"""How much species accuracy is lost with tags in place of every box of train and val?

    python benchmarks/tags_only.py PROJECT [--keep FOLDER]

PROJECT is a folder where `trapline run` has finished on boxed data. Its first arm is trained again from tags alone,
with the features in its store, or in the one that TRAPLINE_STORE names. Both models are scored on the project's truth.
"""

import argparse
import contextlib
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from machine import processor

from trapline.data.boxes import XYXY, iou
from trapline.data.catalog import TRANS_SPLITS, VAL_SPLITS, Catalog
from trapline.data.pictures import Pictures
from trapline.evaluation.selection import reviewed
from trapline.evaluation.tag_scores import TagScores
from trapline.inference.catalogued import detect_images
from trapline.inference.detector import Detector
from trapline.project.layout import Project
from trapline.stages.graph import STAGES
from trapline.stages.params import Params
from trapline.stages.runner import run_stage
from trapline.store import open_store

TARGET = 0.05


def without_boxes(catalog: Catalog) -> Catalog:
    """The boxes of train and val become tags."""
    stripped = catalog.images["split"].isin(["train", *VAL_SPLITS])
    part = catalog.where(stripped)
    tagged = Catalog(part.images.replace({"status": {"boxed": "tagged"}}), part.boxes.iloc[:0], part.labels)
    return Catalog.concat(tagged, catalog.where(~stripped))


def overlaps(made: pd.DataFrame, truth: pd.DataFrame) -> pd.Series:
    """Each model-labelled box's best overlap with a true one, in the images that have one."""
    pairs = made.reset_index().merge(truth, on="file", suffixes=("", "_true"))
    each = iou(pairs[XYXY].to_numpy(float), pairs[[f"{corner}_true" for corner in XYXY]].to_numpy(float))
    return pd.Series(each).groupby(pairs["index"]).max()


def train_on_tags(project: Project, params: Params, truth: Catalog, scratch: Path) -> Path:
    folders = {name: scratch / name for name in ("splits", "located", "augmented", "model")}
    folders["catalog"] = project.path("catalog")
    without_boxes(truth).save(folders["splits"])
    for stage in (STAGES[name] for name in ("locate", "augment", "train")):
        started, inputs = time.perf_counter(), {name: folders[name] for name in stage.inputs}
        run_stage(stage.name, params, inputs, folders[stage.output], params.active[0])
        print(f"{stage.name}: {time.perf_counter() - started:.0f} s on {processor()}, with what the store held")
    overlap = overlaps(Catalog.load(folders["located"]).boxes, truth.boxes)
    print(f"Of {len(overlap)} model-labelled boxes, {(overlap >= 0.5).mean():.0%} overlap a true one by half or more")
    return folders["model"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder for the outputs, in place of a temporary one")
    args = parser.parse_args()
    project = Project(args.project.resolve())
    os.environ["TRAPLINE_STORE"] = str(Path(os.environ.get("TRAPLINE_STORE", project.private / "store")).resolve())
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    params, truth = Params.load(project.params_file), Catalog.load(project.path("splits"))
    pictures, arm, lost = Pictures(project.path("catalog")), params.active[0], {}
    boxed = pd.read_parquet(project.path("evaluation", arm) / "detections.parquet")

    with TemporaryDirectory() as temporary:
        scratch = (args.keep or Path(temporary)).resolve()
        scratch.mkdir(parents=True, exist_ok=True)
        with contextlib.chdir(scratch):
            detector = Detector.load(train_on_tags(project, params, truth, scratch), open_store(params.store.max_gb))
        for split in TRANS_SPLITS:
            part = reviewed(truth.in_splits(split))
            found = {"boxes": boxed, "tags": detect_images(detector, pictures, part.images, f"Scoring {split}")}
            accuracy = {
                name: TagScores.of(part, each).rates(0)["species_accuracy"].value for name, each in found.items()
            }
            lost[split] = accuracy["boxes"] - accuracy["tags"]
            figures = ", ".join(f"{value:.3f} from {name}" for name, value in accuracy.items())
            print(f"Species accuracy by image on {split} ({len(part.images)} images): {figures}")
    print(f"Lost on trans_test: {100 * lost['trans_test']:.1f} points; the target is at most {100 * TARGET:.0f}")
    return int(lost["trans_test"] > TARGET)


if __name__ == "__main__":
    raise SystemExit(main())
