"""trapline's YOLOv8 training beside `YOLO.train`: the same network, recipe, pictures and cores.

    python benchmarks/yolo_train.py accuracy     both learn generated shapes from scratch, over several seeds
    python benchmarks/yolo_train.py speed        images a second with the thesis' network and size; needs about 10 GB

Each training has a process of its own. The peer gets every core and its RAM cache, and only its epochs are timed,
without its start-up, validation and saving; trapline's time is the whole of `fit`. trapline's evaluator scores both.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch
from machine import processor
from processes import apart
from stock_ultralytics import ultralytics_in

from trapline.data.boxes import XYXY, xyxy_to_cxcywh
from trapline.data.catalog import Catalog
from trapline.data.decoding import encode_jpeg
from trapline.data.pictures import Pictures, pack_pictures
from trapline.evaluation.scores import average_precision
from trapline.hardware import cores
from trapline.inference.catalogued import detect_images
from trapline.inference.detector import Detector
from trapline.inference.torch_runtime import TorchRuntime
from trapline.models.manifest import Manifest
from trapline.models.network import TrainingSet
from trapline.models.yolov8.arm import Yolov8Arm
from trapline.training.examples import training_examples

SHAPES = ["disc", "square", "triangle"]
SIZES = {
    "accuracy": {"scale": "n", "image_size": 64, "images": 256, "epochs": 24, "seeds": [0, 1, 2]},
    "speed": {"scale": "s", "image_size": 640, "images": 64, "epochs": 2, "seeds": [0]},
}


def draw(size, rng):
    """A 4:3 picture with a shape of any colour in one half or in both."""
    height = size * 3 // 4
    picture = cv2.resize(rng.integers(0, 110, (6, 8, 3), np.uint8), (size, height))
    boxes = []
    for half in rng.permutation(2)[: rng.integers(1, 3)]:
        side, shape = int(rng.integers(size // 4, size // 2)), int(rng.integers(len(SHAPES)))
        x, y = int(half * size // 2 + rng.integers(size // 2 - side)), int(rng.integers(height - side))
        colour, last = rng.integers(130, 256, 3).tolist(), side - 1
        if shape == 0:
            cv2.ellipse(picture, ((x + last / 2, y + last / 2), (last, last), 0), colour, -1)
        else:
            top = [(0, 0), (last, 0)] if shape == 1 else [(last // 2, 0)]
            cv2.fillPoly(picture, [np.array([*top, (last, last), (0, last)], np.int32) + np.int32([x, y])], colour)
        boxes.append((SHAPES[shape], x / size, y / height, (x + side) / size, (y + side) / height))
    return picture, boxes


def write_shapes(folder, size, counts):
    """The same pictures as a catalog, and as the peer's folders."""
    rng, images, boxes, pictures = np.random.default_rng(0), [], [], []
    for split, count in counts.items():
        (folder / split).mkdir()
        for number in range(count):
            file, (picture, drawn) = f"{split}/{number}.jpg", draw(size, rng)
            pictures.append((file, encode_jpeg(picture)))
            (folder / file).write_bytes(pictures[-1][1])
            rows = [[SHAPES.index(label), *xyxy_to_cxcywh(np.array(corners))] for label, *corners in drawn]
            np.savetxt((folder / file).with_suffix(".txt"), rows, "%g")
            images.append({"file": file, "location": split, "sequence": file, "split": split})
            boxes += [(file, *box) for box in drawn]
    tags = pd.DataFrame(columns=["file", "label"])
    images = pd.DataFrame(images).assign(status="boxed", night=False)
    Catalog(images, pd.DataFrame(boxes, columns=["file", "label", *XYXY]), tags).save(folder)
    pack_pictures(pictures, folder)
    (folder / "peer.yaml").write_text(json.dumps({"train": "train", "val": "cis_val", "names": SHAPES}))


def train_ours(folder, arm, seed):
    from trapline.training.loop import fit

    torch.manual_seed(seed)
    network = arm.build(len(SHAPES))
    data = TrainingSet(training_examples(Catalog.load(folder).in_splits("train"), SHAPES), Pictures(folder), seed)
    started = time.perf_counter()
    fit(network, data, devices=1)
    return time.perf_counter() - started, score(network, folder)


def train_peer(folder, arm, seed):
    model, marks = ultralytics_in(folder).YOLO(f"yolov8{arm.scale}.yaml"), []
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"])))
    for event in ("on_train_epoch_start", "on_train_epoch_end"):
        model.add_callback(event, lambda _: marks.append(time.perf_counter()))
    model.train(
        data=str(folder / "peer.yaml"),
        project=str(folder / "runs"),
        device="0" if torch.cuda.is_available() else "cpu",
        seed=seed,
        imgsz=arm.image_size,
        epochs=arm.epochs,
        batch=arm.batch_size,
        nbs=arm.nominal_batch_size,
        close_mosaic=arm.close_mosaic,
        optimizer="SGD",
        cache="ram",
        **dict.fromkeys(["pretrained", "val", "save", "plots"], False),
    )
    network = arm.build(len(SHAPES))
    network.load_pretrained(str(model.trainer.last))
    return sum(marks[1::2]) - sum(marks[::2]), score(network, folder)


def score(network, folder):
    truth = Catalog.load(folder).in_splits("cis_test")
    manifest = Manifest(
        arm="", recipe={}, classes=SHAPES, inputs=network.inputs, max_side=4096, data_hash="", cameras=[]
    )
    found = detect_images(Detector(manifest, TorchRuntime(network)), Pictures(folder), truth.images, "Scoring")
    scores = average_precision(truth, found)
    return scores.map50, scores.map50_95


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=SIZES)
    parser.add_argument("--scale", default=argparse.SUPPRESS)
    parser.add_argument("--threads", type=int, default=cores())
    parser.add_argument("--seeds", type=int, nargs="+", default=argparse.SUPPRESS)
    for name in ("image-size", "images", "epochs"):
        parser.add_argument(f"--{name}", type=int, default=argparse.SUPPRESS)
    args = parser.parse_args()
    args = argparse.Namespace(**SIZES[args.measure] | vars(args))
    os.environ["OMP_NUM_THREADS"] = str(args.threads)
    accuracy = args.measure == "accuracy"
    arm = Yolov8Arm(
        scale=args.scale,
        image_size=args.image_size,
        epochs=args.epochs,
        close_mosaic=args.epochs // 3,
        nominal_batch_size=16 if accuracy else 64,
    )
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_shapes(folder, arm.image_size, {"train": args.images, "cis_val": 4, "cis_test": 200 if accuracy else 4})
        for seed in args.seeds:
            for trainer, train in (("trapline", train_ours), ("YOLO.train", train_peer)):
                seconds, scores = apart(train, folder, arm, seed)
                rows.append((trainer, seed, args.images * args.epochs / seconds, *scores))
    table = pd.DataFrame(rows, columns=["trainer", "seed", "images/s", "mAP50", "mAP50-95"])
    table = table if accuracy else table.iloc[:, :3]
    print(f"YOLOv8{arm.scale}, {arm.image_size} px, batch {arm.batch_size}; {args.threads} threads on {processor()}")
    print(table.round(3).to_string(index=False))
    by_trainer = table.drop(columns="seed").groupby("trainer")
    if len(args.seeds) > 1:
        print(by_trainer.agg(["mean", "std"]).round(3).to_string())
    speed = by_trainer["images/s"].median()
    print(f"trapline trains {speed['trapline'] / speed['YOLO.train']:.2f}× as fast as YOLO.train")


if __name__ == "__main__":
    main()
