"""False positives with and without time consistency, on the bursts of missouri-bursts.

    python benchmarks/time_consistency.py MODEL [--splits splits.csv]

A box is false if it overlaps no labelled box by 0.5, whatever its species. The labels carry no identities, so the
labelled instances are the tracker's own, run on the labelled boxes. A second animal is often unlabelled in this data
set, so its box counts as false with and without. --splits, from `trapline split`, leaves out the training images.
"""

import argparse
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pandas as pd
from real_data import DATA

from trapline.data.boxes import XYXY
from trapline.data.decoding import decode
from trapline.data.detections import best_species, detections_table
from trapline.data.reading import read_labels
from trapline.evaluation.matching import hits
from trapline.inference.detector import Detector
from trapline.inference.sequences import pool_over_sequences
from trapline.prediction.tracking import fleeting, match_instances, track
from trapline.progress import progress

BURSTS = DATA / "missouri-bursts"


def tracked(boxes, images):
    boxes = boxes.merge(images[["file", "sequence", "frame"]], on="file").assign(track=0, fleeting=False)
    for sequence, burst in boxes.groupby("sequence"):
        tracks = track(burst["frame"].to_numpy(int), burst["label"].to_numpy(), burst[XYXY].to_numpy())
        boxes.loc[burst.index, "track"] = tracks
        boxes.loc[burst.index, "fleeting"] = fleeting(tracks, (images["sequence"] == sequence).sum())
    return boxes


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="a model folder or an export")
    parser.add_argument("--splits", type=Path)
    parser.add_argument("--bursts", type=int, help="only the first few")
    parser.add_argument("--threshold", type=float)
    args = parser.parse_args()
    detector, truth = Detector.load(args.model), read_labels(BURSTS).fully_labelled()
    manifest = detector.manifest
    if args.splits:
        truth = truth.where(truth.images["file"].isin(pd.read_csv(args.splits).query("split != 'train'")["file"]))
    truth = truth.where(truth.images["sequence"].isin(truth.images["sequence"].unique()[: args.bursts]))
    images, files = truth.images, truth.images["file"].tolist()
    pictures = (decode((BURSTS / file).read_bytes(), manifest.max_side) for file in progress(files, "Predicting"))
    found = detections_table(files, [detector.detect([picture])[0] for picture in pictures], manifest.labels)
    found = best_species(pool_over_sequences(found, images.set_index("file")["sequence"], manifest))
    threshold = manifest.threshold if args.threshold is None else args.threshold
    found, labels = found[found["confidence"] >= threshold], truth.boxes
    if not set(truth.classes) & set(manifest.classes):
        print("The model knows none of these species, so every box is taken as one class.")
        found, labels = found.assign(label="animal"), labels.assign(label="animal")
    found, labels = tracked(found, images), tracked(labels, images)

    rows = {}
    for name, kept in (("without", found), ("with", found[~found["fleeting"]])):
        right = hits(truth, kept.drop(columns=["sequence", "frame"]).reset_index(drop=True), agnostic=True)
        bursts = ((labels[labels["sequence"] == s], kept[kept["sequence"] == s]) for s in images["sequence"].unique())
        instances = np.sum([astuple(match_instances(*burst)) for burst in bursts], axis=0)
        rows[name] = (right.sum(), (~right).sum(), len(labels) - right.sum(), *instances)
    counts = pd.MultiIndex.from_product([["boxes", "instances"], ["true", "false", "missed"]])
    print(f"{len(images)} frames in {images['sequence'].nunique()} bursts; {manifest.arm} at {threshold:.2f}")
    print(pd.DataFrame(rows.values(), pd.Index(rows, name="time consistency"), counts).to_string())


if __name__ == "__main__":
    main()
