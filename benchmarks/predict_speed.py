"""The speed and memory of the whole `trapline predict` command. Every program reads copies, never the data itself.

    yolo      beside `YOLO.predict` and its CPU exports with the same weights; with --model, also the mAP50 of each
    default   the default arm, species included, beside the bare network of MegaDetector v5 at 1280 px
    cold      one 12 MP image in a new process
    memory    the peak for 2,000 and for 20,000 files

--model is a trained model folder, such as out/arms/yolov8n/model. Without it the weights are random, which times a
YOLO the same, but gives the default arm its most crops for every picture.
"""

import argparse
import json
import os
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

import psutil
import torch
from machine import processor
from PIL import ExifTags, Image
from predict_peer import megadetector_network, write_peer_models
from real_data import DATA

from trapline.data.catalog import VAL_SPLITS, Catalog
from trapline.data.megadetector import read_results
from trapline.data.reading import read_labels
from trapline.evaluation.scores import average_precision
from trapline.export.graphs import write_graphs
from trapline.hardware import cores, keep_freed_memory
from trapline.models.dinov2.arm import Dinov2Arm
from trapline.models.folder import load_network, save_model
from trapline.models.manifest import Manifest
from trapline.models.yolov8.arm import Yolov8Arm


def originals(size):
    if size == "small":
        paths = sorted((DATA / "cct20-mini" / "images").iterdir())[::5]
        return [path for path in paths if pixels(path) < 1e6]
    return [path for path in sorted((DATA / "sd-cards").rglob("*.JPG")) if path.stat().st_size and pixels(path) > 2.9e6]


def pixels(path):
    with Image.open(path) as image:
        return image.width * image.height


def write_card(folder, paths, count):
    """Each copy gets a comment of its own, or trapline would know it again and skip it."""
    folder.mkdir()
    for number in range(count):
        data = paths[number % len(paths)].read_bytes()
        (folder / f"{number}.jpg").write_bytes(data[:2] + b"\xff\xfe\x00\x0a" + b"%08d" % number + data[2:])
    return folder


def model_and_export(model, arm, work):
    if model is None:
        torch.manual_seed(0)
        network, classes, model = arm.build(15), [f"species {number}" for number in range(15)], work / "model"
        model.mkdir()
        facts = {"arm": "random", "recipe": arm.model_dump(mode="json"), "data_hash": "", "cameras": []}
        save_model(network, Manifest(classes=classes, inputs=network.inputs, max_side=1024, **facts), model)
    manifest, export = Manifest.load(model), work / "export"
    export.mkdir()
    write_graphs(load_network(model, manifest), export)
    manifest.model_copy(update={"runtime": "onnx"}).save(export)
    return model, export


def run(*command):
    """The seconds and the peak megabytes of a Python process."""
    environment, peak = os.environ | {"OMP_NUM_THREADS": str(cores())}, 0
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = psutil.Popen([sys.executable, *map(str, command)], env=environment, stdout=log, stderr=log)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        if process.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(log.read().decode())
    return time.perf_counter() - started, peak / 1e6


def ours(export, card, *more):
    out = Path(tempfile.mkdtemp(dir=card.parent)) / "found.json"
    return *run("-m", "trapline", "predict", card, "--model", export, "--out", out, *more), out


def yolo(args, work):
    model, export = model_and_export(args.model, Yolov8Arm(scale="n", rectangular=True), work)
    inputs, peers = Manifest.load(model).inputs, write_peer_models(model, work)
    settings = json.dumps({"imgsz": inputs.frame_hw, "conf": 0.01, "iou": inputs.nms_iou, "agnostic_nms": True})

    def each_program(card):
        seconds, _, out = ours(export, card)
        yield "trapline", seconds, out
        for name, weights in peers.items():
            out = work / "peer.json"
            yield name, run(Path(__file__).with_name("predict_peer.py"), weights, card, out, settings)[0], out

    count = args.files or 200
    for size in args.sizes:
        card = write_card(work / size, originals(size), count)
        rates = {name: count / seconds for name, seconds, _ in each_program(card)}
        print(f"{count} {size} JPEGs, frame {inputs.frame_hw}")
        for name, rate in rates.items():
            print(f"  {name:22}{rate:6.1f} images/s; trapline is {rates['trapline'] / rate:.2f}× that")
    if args.model:
        val, card = read_labels(DATA / "cct20-mini").in_splits(*VAL_SPLITS), work / "val"
        card.mkdir()
        for file in val.images["file"]:
            shutil.copyfile(DATA / "cct20-mini" / file, card / Path(file).name)
        tables = val.images, val.boxes, val.tags
        truth = Catalog(*(table.assign(file=table["file"].str.replace(".*/", "", regex=True)) for table in tables))
        print(f"On the {len(truth.images)} val images of cct20-mini")
        for name, _, out in each_program(card):
            found = read_results(out)[0].drop_duplicates(["file", "box"])  # The peer gives a box one species.
            print(f"  {name:22}mAP50 {average_precision(truth, found).map50:.3f}")


def default(args, work):
    _, export = model_and_export(args.model, Dinov2Arm(), work)
    keep_freed_memory()
    torch.set_num_threads(cores())
    network, frame, seconds = megadetector_network(), torch.rand(1, 3, args.peer_side * 3 // 4, args.peer_side), []
    with torch.inference_mode():
        for _ in range(4):
            started = time.perf_counter()
            network(frame)
            seconds.append(time.perf_counter() - started)
    size = sum(parameter.numel() for parameter in network.parameters()) / 1e6
    print(f"YOLOv5x6 ({size:.0f} M parameters) at {tuple(frame.shape[2:])}, best pass: {1 / min(seconds):.2f} images/s")
    count = args.files or 100
    for size in args.sizes:
        rate = count / ours(export, write_card(work / size, originals(size), count))[0]
        print(f"trapline on {count} {size} JPEGs: {rate:.2f} images/s, {rate * min(seconds):.1f}× that")


def cold(args, work):
    _, export = model_and_export(args.model, Dinov2Arm(), work)
    card = write_card(work / "one", [max(originals("full-size"), key=pixels)], 1)
    seconds = [ours(export, card)[0] for _ in range(args.files or 5)]
    print(f"One image in a new process: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")


def memory(args, work):
    """A tiny YOLO by default, to be quick, with a threshold that makes every box count."""
    _, export = model_and_export(args.model, Yolov8Arm(scale="n", image_size=64), work)
    if args.model is None:
        Manifest.load(export).model_copy(update={"calibration": (1.0, 4.0)}).save(export)
    thumbnails, peaks = [], []
    for number, path in enumerate(originals("small")[:20]):
        thumbnails.append(work / f"{number}.jpg")
        Image.open(path).resize((128, 96)).save(thumbnails[-1])
    for count in ((args.files or 20_000) // 10, args.files or 20_000):
        card = write_card(work / str(count), thumbnails, count)
        for number in range(count):
            stamp(card / f"{number}.jpg", datetime(2024, 5, 1) + timedelta(minutes=5 * (number // 3)))
        more = "--events", work / f"{count}.csv", "--preview", work / f"{count}.html", "--threshold", 0.01
        _, peak, out = ours(export, card, *more)
        peaks.append(peak)
        print(f"{count:,} files of one camera, {out.read_text().count('bbox'):,} boxes: {peak:.0f} MB at most")
    print(f"Ten times the files take {peaks[1] / peaks[0]:.2f}× the memory")


def stamp(path, taken):
    exif = Image.Exif()
    exif[ExifTags.Base.DateTime] = f"{taken:%Y:%m:%d %H:%M:%S}"
    data, block = path.read_bytes(), exif.tobytes()
    path.write_bytes(data[:2] + b"\xff\xe1" + struct.pack(">H", len(block) + 2) + block + data[2:])


def main():
    measures = {measure.__name__: measure for measure in (yolo, default, cold, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--files", type=int)
    parser.add_argument("--sizes", nargs="+", choices=("full-size", "small"), default=("full-size", "small"))
    parser.add_argument("--peer-side", type=int, default=1280, help="a multiple of 256")
    args = parser.parse_args()
    print(processor())
    with tempfile.TemporaryDirectory() as work:
        os.environ["YOLO_CONFIG_DIR"] = work
        measures[args.measure](args, Path(work))


if __name__ == "__main__":
    main()
