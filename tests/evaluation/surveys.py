"""Small labelled surveys with detections, and pycocotools as their judge."""

import contextlib
import io

import numpy as np
import pandas as pd
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from trapline.data.boxes import XYXY
from trapline.data.catalog import Catalog

SPECIES = ["bobcat", "coyote", "deer", "fox"]
SIZE = np.array([40, 30, 40, 30])
LEFT, RIGHT = (0.1, 0.1, 0.4, 0.5), (0.6, 0.5, 0.9, 0.9)


def catalog(boxes=(), empty=(), tags=(), cameras=1, split="trans_test"):
    """From `(file, label, xyxy)` boxes, files with nothing in them, and `(file, label)` tags."""
    boxes = pd.DataFrame([(file, label, *xyxy) for file, label, xyxy in boxes], columns=["file", "label", *XYXY])
    tags = pd.DataFrame(list(tags), columns=["file", "label"], dtype="str")
    status = (
        dict.fromkeys(empty, "empty") | dict.fromkeys(boxes["file"], "boxed") | dict.fromkeys(tags["file"], "tagged")
    )
    files = sorted(status)
    location = [f"camera-{index % cameras}" for index in range(len(files))]
    columns = {"file": files, "hash": files, "location": location, "camera_id": location, "sequence": files}
    images = pd.DataFrame(columns, dtype="str").assign(
        status=[status[file] for file in files], night=np.arange(len(files)) % 2 == 0, split=split, failure=None
    )
    return Catalog(images, boxes.astype({"file": "str", "label": "str"} | dict.fromkeys(XYXY, float)), tags)


def as_tags(truth, frames=1, by_sequence=False):
    """The same survey with its boxes taken away, in sequences of so many frames of one camera."""
    images = truth.images
    images = images.assign(
        sequence=images["location"] + "/" + (images.groupby("location").cumcount() // frames).map(str)
    )
    tags = truth.labels[["file", "label"]]
    if by_sequence:
        of = images[["file", "sequence"]]
        tags = tags.merge(of)[["sequence", "label"]].drop_duplicates().merge(of)[["file", "label"]]
    status = images["status"].mask(images["file"].isin(tags["file"]), "tagged")
    return Catalog(images.assign(status=status), truth.boxes[:0], tags.assign(by_sequence=by_sequence))


def table(rows=()):
    """From `(file, xyxy, confidence, {label: probability})` boxes."""
    flat, seen = [], {}
    for file, xyxy, confidence, species in rows:
        seen[file] = seen.get(file, -1) + 1
        ranked = sorted(species.items(), key=lambda item: -item[1])
        flat += [(file, seen[file], *xyxy, confidence, label, probability) for label, probability in ranked]
    types = {"file": "str", "box": int, **dict.fromkeys([*XYXY, "confidence"], float), "label": "str"}
    return pd.DataFrame(flat, columns=[*types, "probability"]).astype(types | {"probability": float})


def survey(seed, images=30, cameras=3, skill=0.7, split="trans_test"):
    """Crowded boxes on a coarse grid and coarse scores, so that overlaps and ranks often tie."""
    world, model = np.random.default_rng(seed), np.random.default_rng([seed, round(skill * 1000)])
    boxes, rows, files = [], [], [f"{split}/{index:04}.jpg" for index in range(images)]

    def anywhere(rng):
        corner = rng.integers(0, 14, 2)
        return np.concatenate([corner, corner + rng.integers(6, 16, 2)])

    def detect(file, xyxy, label):
        other = model.choice([name for name in SPECIES if name != label])
        sure = model.integers(6, 11) / 10
        rows.append((file, xyxy / SIZE, model.integers(1, 11) / 10, {label: sure, other: 1 - sure}))

    for file in files:
        for _ in range(world.integers(0, 4)):
            xyxy, label = anywhere(world), world.choice(SPECIES, p=[0.5, 0.3, 0.17, 0.03])
            boxes.append((file, label, xyxy / SIZE))
            for _ in range(model.binomial(2, skill)):
                detect(
                    file, xyxy + model.integers(-1, 2, 4), label if model.random() < skill else model.choice(SPECIES)
                )
        for _ in range(model.binomial(3, 1 - skill)):
            detect(file, anywhere(model), model.choice(SPECIES))
    return catalog(boxes, files, cameras=cameras, split=split), table(rows)


def coco_precision(truth, detections, agnostic=False):
    """pycocotools' precision: IoU thresholds × recalls × the classes that have a box."""
    if agnostic:
        detections = detections.drop_duplicates(["file", "box"]).assign(label="any", probability=1.0)
    boxes = truth.boxes.assign(label="any") if agnostic else truth.boxes
    image_id = {file: index for index, file in enumerate(truth.images["file"])}
    class_id = {label: index for index, label in enumerate(sorted({*boxes["label"], *detections["label"]}))}

    def record(row):
        x1, y1, x2, y2 = (np.array([row.x1, row.y1, row.x2, row.y2]) * SIZE).round(9).tolist()
        return {"image_id": image_id[row.file], "category_id": class_id[row.label], "bbox": [x1, y1, x2 - x1, y2 - y1]}

    with contextlib.redirect_stdout(io.StringIO()):
        labels = COCO()
        labels.dataset = {
            "info": {},
            "images": [{"id": index} for index in image_id.values()],
            "categories": [{"id": index} for index in class_id.values()],
            "annotations": [
                record(row) | {"id": n, "area": 1, "iscrowd": 0} for n, row in enumerate(boxes.itertuples(), 1)
            ],
        }
        labels.createIndex()
        results = [record(row) | {"score": row.confidence * row.probability} for row in detections.itertuples()]
        judge = COCOeval(labels, labels.loadRes(results), "bbox")
        judge.params.areaRng, judge.params.maxDets = [[0, 1e10]], [100]
        judge.evaluate()
        judge.accumulate()
    precision = judge.eval["precision"][..., 0, 0]
    return precision[..., precision[0, 0] >= 0]
