"""Stock Ultralytics, trained on a finished project's split for as long as the project's whole run took.

    python benchmarks/same_time.py PROJECT WORK_FOLDER [--seconds S]

The peers are YOLOv8n from scratch, and its neck and head on an ImageNet ResNet-18. Each is first timed with every core,
and then trains for all the epochs that fit, with its start-up, validation and saving free. Two settings differ from the
stock ones, both to give it more steps in so short a time: 320 px, and a step for every batch.
"""

import argparse
import json
import math
import time
from pathlib import Path

import numpy as np
import pandas as pd
from machine import processor
from processes import apart
from stock_ultralytics import ultralytics_in

from trapline.data.boxes import XYXY, xyxy_to_cxcywh
from trapline.data.catalog import Catalog
from trapline.data.decoding import encode_jpeg
from trapline.data.pictures import Pictures
from trapline.evaluation.scores import average_precision
from trapline.hardware import cores, keep_freed_memory
from trapline.models.pretrained import timm_weights

IMAGE_SIZE, BATCH, TIMED_BATCHES = 320, 16, 8
PEERS = "scratch", "imagenet"


def write_dataset(catalog, pictures, work):
    classes = catalog.in_splits("train").classes
    for split in ("train", "cis_val", "trans_test"):
        part = catalog.in_splits(split)
        (work / split).mkdir(parents=True, exist_ok=True)
        for number, file in enumerate(part.images["file"]):
            (work / split / f"{number}.jpg").write_bytes(encode_jpeg(pictures.read(file)))
            boxes = part.boxes[part.boxes["file"].eq(file) & part.boxes["label"].isin(classes)]
            rows = np.c_[boxes["label"].map(classes.index).astype(int), xyxy_to_cxcywh(boxes[XYXY].to_numpy())]
            np.savetxt(work / split / f"{number}.txt", rows, "%g")
    (work / "peer.yaml").write_text(json.dumps({"train": "train", "val": "cis_val", "names": classes}))


def build(ultralytics, peer):
    if peer == "scratch":
        return ultralytics.YOLO("yolov8n.yaml")
    from safetensors.torch import load_file
    from ultralytics.nn.tasks import yaml_model_load

    layout = yaml_model_load("yolov8n.yaml")
    # The three levels sit at layers 1 to 3 here, not at 4, 6 and 9; the neck starts at 4, not at 10.
    moved = {4: 1, 6: 2, 9: 3, -1: -1}
    layout["backbone"] = [[-1, 1, "TorchVision", [512, "resnet18", None, True, 2, True]]]
    layout["backbone"] += [[0, 1, "Index", [width, at]] for width, at in ((128, 6), (256, 7), (512, 8))]
    for layer in layout["head"]:
        if isinstance(layer[0], list):
            layer[0] = [moved.get(source, source - 6) for source in layer[0]]
    Path("resnet-yolov8n.yaml").write_text(json.dumps(layout))
    model = ultralytics.YOLO("resnet-yolov8n.yaml")
    parts = {"conv1": "0", "bn1": "1", **{f"layer{n}": str(n + 3) for n in range(1, 5)}}
    published = {tuple(name.split(".", 1)): t for name, t in load_file(timm_weights("resnet18.a1_in1k", True)).items()}
    weights = {f"{parts[part]}.{rest}": tensor for (part, rest), tensor in published.items() if part in parts}

    def load(trainer):
        for network in (trainer.model, trainer.ema.ema):
            network.model[0].m.load_state_dict(weights)

    model.add_callback("on_pretrain_routine_end", load)
    return model


def train(work, peer, threads, marks=None, **settings):
    import torch

    model = build(ultralytics_in(work), peer)
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(threads))
    if marks is not None:
        model.add_callback("on_train_batch_end", lambda _: marks.append(time.perf_counter()))
    off = dict.fromkeys(["pretrained", "val", "plots"], False)
    model.train(
        data="peer.yaml", project=work, name=peer, exist_ok=True, imgsz=IMAGE_SIZE, batch=BATCH, nbs=BATCH, cache="ram",
        **off | settings,
    )  # fmt: skip
    return model


def seconds_an_image(work, peer, images):
    marks = []
    train(work, peer, cores(), marks, epochs=1, close_mosaic=0, fraction=min(1.0, (TIMED_BATCHES + 1) * BATCH / images))
    return float(np.median(np.diff(marks))) / BATCH


def detections(work, peer, threads, epochs, files):
    keep_freed_memory()  # Shortens the wait; the epochs were counted without it.
    model, rows = train(work, peer, threads, epochs=epochs, close_mosaic=epochs // 4), []
    for number, file in enumerate(files):
        found = model.predict(work / "trans_test" / f"{number}.jpg", imgsz=IMAGE_SIZE, conf=0.001)[0].boxes
        for box, (xyxy, confidence, label) in enumerate(zip(found.xyxyn, found.conf, found.cls, strict=True)):
            rows.append((file, box, *xyxy.tolist(), float(confidence), model.names[int(label)], 1.0))
    return pd.DataFrame(rows, columns=["file", "box", *XYXY, "confidence", "label", "probability"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seconds", type=float, help="by default, what the project's stages took")
    parser.add_argument("--threads", type=int, default=cores(), help="for the training that is not timed")
    args = parser.parse_args()
    out, work = args.project / "out", args.work.resolve()
    timings = json.loads((args.project / ".trapline/timings.json").read_text())
    seconds = args.seconds or sum(stage["seconds"] for stage in timings.values())
    catalog = Catalog.load(out / "splits").fully_labelled()
    write_dataset(catalog, Pictures(out / "catalog"), work)
    images, truth = len(catalog.in_splits("train").images), catalog.in_splits("trans_test")
    epochs = {peer: math.ceil(seconds / images / apart(seconds_an_image, work, peer, images)) for peer in PEERS}
    print(f"In {seconds:.0f} s on {processor()} they train for these epochs: {epochs}", flush=True)
    best = 0.0
    for peer in PEERS:
        found = apart(detections, work, peer, args.threads, epochs[peer], truth.images["file"].tolist())
        scores = average_precision(truth, found)
        best = max(best, scores.map50)
        print(f"{peer}: trans_test mAP50 {scores.map50:.3f}, supported {scores.map50_supported:.3f}", flush=True)
    for arm, splits in json.loads((out / "metrics.json").read_text()).items():
        print(
            f"{arm}: {splits['trans_test']['map50']:.3f}, {splits['trans_test']['map50'] / best:.1f}× the better peer"
        )


if __name__ == "__main__":
    main()
