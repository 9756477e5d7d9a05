"""trapline's evaluator beside pycocotools, on the 23,275 images of CCT20's trans-test.

    python benchmarks/scoring.py [--annotations eccv_18_annotations.tar.gz] [--images N]

The labels are the official ones and the detections are seeded synthetic ones. Both sides start from data in memory
and give mAP50 and mAP50-95; trapline's time includes its class-agnostic scores too. pycocotools, which uses one core,
is timed as it ships and with the work that these scores don't need switched off. Neither side scores the images that
name an animal without a box.
"""

import argparse
import contextlib
import io
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from machine import processor
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from real_data import DATA

from trapline.data.boxes import XYXY, xyxy_to_xywh
from trapline.data.catalog import Catalog
from trapline.data.detections import Found, detections_table, score
from trapline.data.reading import read_labels
from trapline.evaluation.scores import average_precision


def synthetic_detections(truth: Catalog) -> pd.DataFrame:
    """A jittered box on each animal and two stray ones in each image, each with five species."""
    rng, classes, found = np.random.default_rng(0), truth.classes, []
    rows_of, true_xyxy = truth.boxes.groupby("file").indices, truth.boxes[XYXY].to_numpy()
    true_class = pd.Index(classes).get_indexer(truth.boxes["label"])
    for file in truth.images["file"]:
        rows = rows_of.get(file, np.empty(0, int))
        corners, sizes = rng.random((2, 2)) * 0.8, np.tile(true_xyxy[rows, 2:] - true_xyxy[rows, :2], 2)
        near = true_xyxy[rows] + sizes * rng.uniform(-0.15, 0.15, sizes.shape)
        xyxy = np.concatenate([near, np.hstack([corners, corners + 0.2])])
        weights = np.exp(rng.normal(0, 1.5, (len(xyxy), len(classes))))
        weights[np.arange(len(rows)), true_class[rows]] *= 40
        confidence = np.concatenate([rng.beta(5, 2, len(rows)), rng.beta(1, 6, 2)])
        found.append(Found(xyxy, confidence, weights / weights.sum(axis=1, keepdims=True), np.arange(len(xyxy))))
    return detections_table(truth.images["file"].tolist(), found, classes)


def peer(truth: Catalog, detections: pd.DataFrame, lean: bool) -> tuple[float, list[float]]:
    def records(rows: pd.DataFrame) -> pd.DataFrame:
        ids = (
            pd.Index(truth.images["file"]).get_indexer(rows["file"]),
            pd.Index(truth.classes).get_indexer(rows["label"]),
        )
        xywh_px = (xyxy_to_xywh(rows[XYXY].to_numpy()) * 1000).tolist()
        return pd.DataFrame({"image_id": ids[0], "category_id": ids[1], "bbox": xywh_px, "score": score(rows).array})

    detections = detections[detections["file"].isin(truth.images["file"])]
    boxes = records(truth.boxes.assign(confidence=1, probability=1)).assign(id=lambda t: t.index + 1, area=1, iscrowd=0)
    labels = COCO()
    labels.dataset = {
        "info": {},
        "images": [{"id": number} for number in range(len(truth.images))],
        "categories": [{"id": number} for number in range(len(truth.classes))],
        "annotations": boxes.to_dict("records"),
    }
    with contextlib.redirect_stdout(io.StringIO()):
        labels.createIndex()
        judge = COCOeval(labels, labels.loadRes(records(detections).to_dict("records")), "bbox")
        if lean:
            judge.params.areaRng, judge.params.maxDets = [[0, 1e10]], [100]
        started = time.perf_counter()
        judge.evaluate()
        judge.accumulate()
    precision = judge.eval["precision"][..., 0, -1]
    return time.perf_counter() - started, [precision[0].mean(), precision.mean()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--annotations", type=Path, default=DATA / "cct20-annotations" / "eccv_18_annotations.tar.gz")
    parser.add_argument("--images", type=int, help="score only this many")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, tarfile.open(args.annotations) as archive:
        archive.extractall(folder, filter="data")
        truth = read_labels(Path(folder), pictures=False).in_splits("trans_test")
    truth = truth.where(truth.images.index.to_series() < (args.images or len(truth.images)))
    detections = synthetic_detections(truth)
    started = time.perf_counter()
    ours = average_precision(truth, detections)
    seconds = time.perf_counter() - started
    print(f"{processor()}: {len(truth.images):,} images, {len(truth.boxes):,} boxes, {len(detections):,} detections")
    print(f"trapline: {seconds:.2f} s, mAP50 {ours.map50:.6f}, mAP50-95 {ours.map50_95:.6f}")
    for name, lean in (("pycocotools", False), ("pycocotools, one size range", True)):
        theirs, scores = peer(truth.fully_labelled(), detections, lean)
        apart = np.abs(np.subtract(scores, [ours.map50, ours.map50_95])).max()
        print(f"{name}: {theirs:.1f} s, {theirs / seconds:.1f} times trapline's; the scores differ by {apart:.1e}")


if __name__ == "__main__":
    main()
