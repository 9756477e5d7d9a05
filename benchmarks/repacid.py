"""The RepACID paper's comparison: branched, optimiser-trained and QAT, each in FP32 and in INT8.

    python benchmarks/repacid.py PROJECT        a project whose stages up to `split` have run

The arms are `repacid` and `repacid-opt` with `preset: cpu`, from random weights, at their last epoch. A few hundred
whole frames teach such a network too little to tell anything by, so every split is cut into small close-ups of its
animals: the scores can be set beside each other, and beside no other model's. QAT goes on from the branched model.
INT8 is the real export with all of its layers rounded, whatever the gate would say. Intervals cover the choice of
sequences or cameras, not of the seed.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import torch
from machine import processor

from trapline.data.boxes import XYXY, area
from trapline.data.catalog import VAL_SPLITS, Catalog
from trapline.data.decoding import encode_jpeg, rescale
from trapline.data.pictures import Pictures, pack_pictures
from trapline.evaluation.intervals import paired_difference
from trapline.evaluation.scores import Scores
from trapline.export.calibration import calibration_images, graph_inputs, input_ranges
from trapline.export.graphs import write_graphs
from trapline.export.params import ExportParams
from trapline.export.precisions import write_int8
from trapline.inference.agreement import MUCH_THE_SAME, agreement
from trapline.inference.catalogued import detect_images
from trapline.inference.detector import Detector
from trapline.inference.exported import graph_files
from trapline.models.families import SHIPPED_ARMS, parse_arm
from trapline.models.manifest import Manifest
from trapline.models.network import TrainingSet
from trapline.models.rounding import rounding_lessons
from trapline.project.layout import Project
from trapline.training.calibration import calibrate
from trapline.training.examples import training_examples
from trapline.training.loop import fit

SIDE, WINDOWS = 96, 4
METRICS = ("map50_supported", "agnostic_ap50")


def close_ups(catalog, pictures, out, seed):
    """A catalog of square windows, each at a random place around a box and two to four times as long."""
    rng, images, boxes, windows = np.random.default_rng(seed), [], [], []
    rows = catalog.images.set_index("file")
    for file, own in catalog.boxes.groupby("file"):
        picture, image = pictures.read(file), rows.loc[file].to_dict()
        size = np.array(picture.shape[1::-1])
        corners = own[XYXY].to_numpy() * np.tile(size, 2)
        for number in range(WINDOWS):
            low, high = corners[rng.integers(len(corners))].reshape(2, 2)
            length = int(np.clip((high - low).max() * rng.uniform(2, 4), SIDE, size.min()))
            left, top = np.clip(low + rng.random(2) * (high - length - low), 0, size - length).astype(int)
            moved = (corners - [left, top] * 2) / length
            seen = area(moved.clip(0, 1)) >= area(moved) / 4
            name, window = f"{file}#{number}", picture[top : top + length, left : left + length]
            windows.append((name, encode_jpeg(rescale(window, SIDE / length))))
            images.append(image | {"file": name, "width": SIDE, "height": SIDE})
            boxes.append(own.assign(file=name, **dict(zip(XYXY, moved.clip(0, 1).T, strict=True)))[seen])
    pack_pictures(windows, out)
    return Catalog(pd.DataFrame(images), pd.concat(boxes, ignore_index=True), catalog.tags[:0])


def trained_networks(data, classes, args):
    """Each with its name, as soon as it is trained."""

    def train(network):
        history = fit(network, data, devices=1)
        print(f"Last losses: {history[-1]['metrics']}; {time.process_time():.0f} CPU-seconds so far", flush=True)
        return network

    def built(name):
        torch.manual_seed(args.seed)
        changes = {"image_size": SIDE, "rectangular": False, "epochs": args.epochs, "search_epochs": args.search_epochs}
        return parse_arm(SHIPPED_ARMS[name].model_dump() | {"preset": "cpu"} | changes).build(len(classes))

    branched = train(built("repacid"))
    yield "branched", branched
    # What `qat_epochs` would add, without training the branches again.
    branched.lessons = lambda data: rounding_lessons(branched, branched.lesson(data), args.qat_epochs)
    yield "QAT", train(branched)
    yield "optimiser", train(built("repacid-opt"))


def exports(network, classes, catalog, pictures, folder, seed):
    """The folders of FP32 and INT8. Confidence is calibrated on the val splits."""
    fp32, val = folder / "fp32", catalog.in_splits(*VAL_SPLITS)
    facts = {"arm": "", "recipe": {}, "data_hash": "", "cameras": [], "runtime": "onnx"}
    manifest = Manifest(classes=classes, inputs=network.inputs, max_side=SIDE, **facts)
    manifest.save(fp32)
    model = onnx.load(*write_graphs(network, fp32))
    calibrate(manifest, val, detect_images(Detector.load(fp32), pictures, val.images, "Validating")).save(fp32)
    files = calibration_images(catalog, ExportParams().calibration_images, seed)["file"]
    inputs = graph_inputs(Detector.load(fp32), map(pictures.read, files))["frame"]
    return {"FP32": fp32, "INT8": write_int8(fp32, {"frame": model}, {"frame": input_ranges(model, inputs)}, {})}


def written(estimate, sign=""):
    if estimate.value is None:
        return "not measured"
    return f"{estimate.value:{sign}.3f} ({estimate.low:{sign}.3f} to {estimate.high:{sign}.3f})"


def print_scores(truth, found, seed):
    scores = {key: Scores.of(truth, detections, seed) for key, detections in found.items()}
    rows = []
    for metric in METRICS:
        for name, precision in scores:
            own = scores[name, precision]
            others = {"less its FP32": (name, "FP32"), "less branched": ("branched", precision)}
            row = {"metric": metric, "model": name, "precision": precision, "score": written(own.estimate(metric))}
            for column, other in others.items():
                row[column] = (
                    "" if scores[other] is own else written(paired_difference(own, scores[other], metric), "+")
                )
            rows.append(row)
    print(pd.DataFrame(rows).to_string(index=False))


def compare(catalog, pictures, scratch, args):
    train, truth = catalog.in_splits("train"), catalog.in_splits(*args.splits)
    data = TrainingSet(training_examples(train, train.classes), pictures, args.seed)
    found, facts = {}, []
    for name, network in trained_networks(data, train.classes, args):
        folders, row = exports(network, train.classes, catalog, pictures, scratch / name, args.seed), {"model": name}
        for precision, folder in folders.items():
            found[name, precision] = detect_images(Detector.load(folder), pictures, truth.images, "Detecting")
            found[name, precision].to_parquet(folder / "detections.parquet")
            row[f"{precision} MB"] = graph_files(folder)["frame"].stat().st_size / 1e6
        threshold = Manifest.load(folders["FP32"]).threshold
        same = agreement(found[name, "FP32"], found[name, "INT8"], threshold, MUCH_THE_SAME)
        facts.append(row | {"agreement of INT8 with FP32": same})
    print(f"\n{args.epochs} epochs of {len(data.examples)} close-ups of {SIDE} px", end="; ")
    print(f"{args.search_epochs} of Hyper-Search, {args.qat_epochs} of QAT; seed {args.seed}")
    print(pd.DataFrame(facts).round(3).to_string(index=False))
    for split in args.splits:
        part = truth.in_splits(split)
        print(f"\n{split}: {len(part.images)} close-ups, {len(part.boxes)} boxes; 95% intervals")
        print_scores(part, found, args.seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--search-epochs", type=int, default=3)
    parser.add_argument("--qat-epochs", type=int, default=2)
    parser.add_argument("--splits", nargs="+", default=["cis_test", "trans_test"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--most", type=int, help="images of each split, for a trial")
    parser.add_argument("--keep", type=Path, help="a new folder for the close-ups, exports and detections")
    args = parser.parse_args()
    project = Project(args.project)
    whole = Catalog.load(project.path("splits")).in_splits("train", *VAL_SPLITS, *args.splits).fully_labelled()
    if args.most:
        whole = whole.where(whole.images.groupby("split").cumcount() < args.most)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = args.keep or Path(temporary)
        catalog = close_ups(whole, Pictures(project.path("catalog")), scratch, args.seed)
        catalog.save(scratch)
        compare(catalog, Pictures(scratch), scratch, args)
    print(f"\n{time.process_time() / 60:.1f} CPU-minutes on {processor()}")


if __name__ == "__main__":
    main()
