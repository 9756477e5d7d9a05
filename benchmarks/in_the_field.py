"""What the default arm's field features gain, on projects where `trapline run` has finished. None is a timing.

python benchmarks/in_the_field.py labels PROJECT          20 labels from each trans_test camera, as --review picks
python benchmarks/in_the_field.py pooling PROJECT         held-out scores with and without the bursts' votes
python benchmarks/in_the_field.py unknown PROJECT OTHER   PROJECT's model on the species of OTHER
"""

import argparse
from dataclasses import replace
from pathlib import Path

import pandas as pd

from trapline.data.catalog import SPLITS, VAL_SPLITS, Catalog
from trapline.data.detections import UNKNOWN, best_species
from trapline.data.pictures import Pictures
from trapline.evaluation.intervals import paired_difference
from trapline.evaluation.operating import shown_boxes
from trapline.evaluation.scores import Scores
from trapline.inference.catalogued import detect_images
from trapline.inference.detector import Detector
from trapline.prediction.review import choose, with_doubt
from trapline.project.layout import Project
from trapline.stages.params import Params
from trapline.store import Store
from trapline.training.calibration import calibrate, calibrated
from trapline.training.recipe import Recipe

ARM, LABELS = "dinov2", 20


def store_of(project):
    return Store(project.private / "store", 10**11)


def truth_of(project, *splits):
    return Catalog.load(project.path("splits")).in_splits(*splits).fully_labelled()


def compare(truth, before, after):
    scores = [Scores.of(truth, each[each["file"].isin(truth.images["file"])], 0, 1000) for each in (after, before)]
    print(f"On {len(truth.images)} images with {len(truth.boxes)} boxes:")
    for metric in ("map50_supported", "map50"):
        gain, (new, old) = paired_difference(*scores, metric), (each.estimate(metric).value for each in scores)
        if gain.low is not None:
            print(f"  {metric}: {old:.3f} to {new:.3f}, by {gain.value:+.3f} ({gain.low:.3f} to {gain.high:.3f})")


def labels(project):
    params, new = Params.load(project.params_file), truth_of(project, "trans_test")
    before = pd.read_parquet(project.path("evaluation", ARM) / "detections.parquet")
    photos = with_doubt(new.images.assign(camera=new.images["location"]), best_species(before))
    chosen = pd.concat(each.iloc[choose(each, LABELS)] for _, each in photos.groupby("camera"))
    rest = new.where(~new.images["sequence"].isin(chosen["sequence"]))
    train = Catalog.concat(Catalog.load(project.path("located")), new.where(new.images["file"].isin(chosen["file"])))
    pictures = Pictures(project.path("catalog"), project.path("augmented"))
    recipe = Recipe(ARM, params.arm(ARM), pictures, params.ingest.max_side, params.seed, store_of(project), "labels")
    fitted, _ = recipe.train(train.fully_labelled(), Catalog.load(project.path("augmented")), rest)
    val = replace(fitted, truth=truth_of(project, *VAL_SPLITS))
    manifest = calibrate(fitted.manifest, val.truth, val.detections())
    print(f"{LABELS} images of each of {chosen['camera'].nunique()} cameras join train; their bursts are not scored.")
    compare(rest, before, calibrated(fitted.detections(), manifest))


def pooling(project):
    truth, pictures = truth_of(project, *SPLITS[1:]), Pictures(project.path("catalog"))
    pooled = Detector.load(project.path("model", ARM), store_of(project))
    inputs = pooled.manifest.inputs.model_copy(update={"sequence_weight": 0})
    alone = replace(pooled, manifest=pooled.manifest.model_copy(update={"inputs": inputs}))
    found = [detect_images(each, pictures, truth.images, "Scoring") for each in (alone, pooled)]
    for side in ("cis", "trans"):
        print(f"{side} val and test")
        compare(truth.in_splits(f"{side}_val", f"{side}_test"), *found)


def unknown(project, other):
    detector, truth = Detector.load(project.path("model", ARM), store_of(other)), truth_of(other, *SPLITS)
    truth = truth.where(truth.images["status"].eq("boxed") & truth.images["frame"].le(4))
    found = detect_images(detector, Pictures(other.path("catalog")), truth.images, "Looking")
    shown = shown_boxes(truth, found, detector.manifest.threshold).dropna(subset="truth")
    by_species = shown.groupby("truth")["label"]
    table = by_species.agg(
        found="size", unknown=lambda names: names.eq(UNKNOWN).sum(), most=lambda names: names.mode()[0]
    )
    print(f"Animals found in the first frames of each burst, and their commonest name:\n{table.to_string()}")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (labels, pooling, unknown)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("projects", nargs="+", type=lambda text: Project(Path(text).resolve()))
    args = parser.parse_args()
    measures[args.measure](*args.projects)
