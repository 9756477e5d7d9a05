"""The speed and memory of the whole `trapline predict` command. Every program reads copies, never the data itself.

    yolo      beside `YOLO.predict` and its CPU exports with the same weights
    accuracy  the mAP50 of each of those on a project's val images; not a timing
    default   the default arm, species included, beside the bare network of MegaDetector v5 at 1280 px
    cold      one 12 MP image in a new process
    memory    the peak for 2,000 and for 20,000 files, with a tiny model

The first two take a YOLOv8 model folder, or a YOLOv8n checkpoint of Ultralytics with the project's classes. They run
the export stage on the project's images, and measure what `predict` then chooses. With no --model they train
one on generated shapes. `default` and `cold` take what `trapline predict --model` does.
Cards and exports are kept in --work; --prepare makes them and times nothing.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

from machine import processor
from predict_inputs import card, made, project_card, write_tiny_export, write_yolo
from predict_peer import PEERS
from processes import measure

from trapline.data.catalog import Catalog
from trapline.data.megadetector import read_results
from trapline.evaluation.scores import average_precision
from trapline.files import digest, read_json
from trapline.hardware import cores
from trapline.inference.detector import MIN_CONFIDENCE, MOST_BOXES
from trapline.models.manifest import WEIGHTS, Manifest
from trapline.registry.bundle import runnable

PEER = Path(__file__).with_name("predict_peer.py")


def run(*command):
    """Python, with every core."""
    return measure("python", *command, env={"OMP_NUM_THREADS": str(cores())})


def ours(model, folder, scratch, *more):
    """Into a new folder, so that no result is reused."""
    out = Path(tempfile.mkdtemp(dir=scratch)) / "found.json"
    return run("-m", "trapline", "predict", folder, "--model", model, "--out", out, *more), out


def yolo_files(args):
    """The export stage's output and the peer's files for --model."""
    if args.model is None:
        from predict_shapes import CHECKPOINT, write_shapes_project

        args.project = made(args.work / "shapes", write_shapes_project)
        args.model = args.project / CHECKPOINT
    model, out = args.model, args.project / "out"
    name = digest((model if model.is_file() else model / WEIGHTS).read_bytes(), args.image_size)[:8]
    if model.is_file():
        classes = Catalog.load(out / "splits").in_splits("train").classes
        model = made(args.work / f"{name}-model", lambda to: write_yolo(to, classes, args.image_size, args.model))

    def run_stage(to):
        from trapline.export.params import ExportParams
        from trapline.stages.export import export

        export(ExportParams(precisions=["int8"]), 0, out / "catalog", out / "splits", out / "located", model, to)

    pictures = project_card(args.work, args.project, ["train"])[0]
    peers = made(args.work / f"{name}-peers", lambda to: run(PEER, "export", model, to, pictures))
    return made(args.work / f"{name}-export", run_stage), {
        n: peers / f for n, f in PEERS.items() if (peers / f).exists()
    }


def peer_settings(inputs):
    """The same boxes as trapline reports."""
    boxes = {"conf": MIN_CONFIDENCE, "max_det": MOST_BOXES, "iou": inputs.nms_iou, "agnostic_nms": True}
    return json.dumps({"imgsz": inputs.frame_hw, **boxes})


def yolo(args, scratch):
    export, peers = yolo_files(args)
    cards = {size: [card(args.work, size, count) for count in (args.files, args.peer_files)] for size in args.sizes}
    manifest = Manifest.load(runnable(export))
    for precision, result in read_json(export / "export.json")["precisions"].items():
        print(f"{precision}: {result['status']}. {'. '.join(result['reasons'])}")
    yield
    inputs, out = manifest.inputs, scratch / "peer.json"
    if args.ours:
        export, manifest = args.ours, Manifest.load(runnable(args.ours))
    peers = dict(list(peers.items())[-1:]) if args.fastest else peers
    for size, (whole, part) in cards.items():
        rate = args.files / ours(export, whole, scratch)[0].seconds
        print(f"{args.files} {size} JPEGs, frame {inputs.frame_hw}. Peers run {args.peer_files}, and keep that pace")
        print(f"  {f'trapline, {manifest.arm} {manifest.precision}':26}{rate:6.1f} images/s")
        for name, weights in peers.items():
            seconds = run(PEER, "predict", weights, part, out, peer_settings(inputs)).seconds
            seconds += (args.files - args.peer_files) * read_json(out)["info"]["seconds_an_image"]
            print(f"  {name:26}{args.files / seconds:6.1f} images/s; trapline is {rate * seconds / args.files:.2f}×")


def accuracy(args, scratch):
    (export, peers), (val, truth) = yolo_files(args), project_card(args.work, args.project)
    manifest, out = Manifest.load(runnable(export)), scratch / "peer.json"
    yield

    def scored(results):  # The peer gives a box one species.
        scores = average_precision(truth, read_results(results)[0].drop_duplicates(["file", "box"]))
        return f"{scores.map50:.3f}  {scores.map50_95:.3f}"

    print(f"mAP50 and mAP50-95 on {len(truth.images)} val images")
    print(f"  {'trapline, ' + manifest.precision:26}{scored(ours(export, val, scratch)[1])}")
    for name, weights in peers.items():
        run(PEER, "predict", weights, val, out, peer_settings(manifest.inputs))
        print(f"  {name:26}{scored(out)}")


def default(args, scratch):
    cards = {size: card(args.work, size, args.files) for size in args.sizes}
    yield
    run(PEER, "megadetector", scratch / "peer.json", args.peer_side)
    peer = read_json(scratch / "peer.json")
    print(f"YOLOv5x6 ({peer['parameters'] / 1e6:.0f} M parameters) at {peer['frame']}: {peer['seconds']:.2f} s a pass")
    for size, folder in cards.items():
        rate = args.files / ours(args.model, folder, scratch)[0].seconds
        print(f"trapline on {args.files} {size} JPEGs: {rate:.2f} images/s, {rate * peer['seconds']:.1f}× that")


def cold(args, scratch):
    folder = card(args.work, "largest", 1)
    yield
    seconds = [ours(args.model, folder, scratch)[0].seconds for _ in range(5)]
    print(f"One image in a new process: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")


def memory(args, scratch):
    model = args.model or made(args.work / "tiny-export", write_tiny_export)
    cards, peaks = {count: card(args.work, "tiny", count) for count in (2 * args.files, 20 * args.files)}, []
    yield
    for count, folder in cards.items():
        more = "--events", scratch / f"{count}.csv", "--preview", scratch / f"{count}.html", "--threshold", 0.01
        usage, out = ours(model, folder, scratch, *more)
        peaks.append(usage.peak_mb)
        print(f"{count:,} files of one camera, {out.read_text().count('bbox'):,} boxes: {peaks[-1]:.0f} MB at most")
    print(f"Ten times the files take {peaks[1] / peaks[0]:.2f}× the memory")


def main():
    """Each measure is a generator, which yields once it has made its inputs."""
    measures = {each.__name__: each for each in (yolo, accuracy, default, cold, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add, path = parser.add_argument, lambda text: Path(text).resolve()
    add("measure", choices=measures)
    add("--model", type=path)
    add("--project", type=path, default=".", help="whose images calibrate and score a YOLO's export")
    add("--work", type=path, default=Path(tempfile.gettempdir(), "trapline-predict-speed"))
    add("--ours", type=path, help="for `yolo`: an export, such as edge's, to time in the place of the YOLO's")
    add("--fastest", action="store_true", help="for `yolo`: only the peer's fastest export")
    add("--prepare", action="store_true")
    add("--files", type=int, default=1000, help="`memory` takes 2 and 20 times as many")
    add("--peer-files", type=int, default=200, help="their start-up counts once, as it would for --files")
    add("--sizes", nargs="+", choices=("full-size", "small"), default=("full-size", "small"))
    add("--image-size", type=int, default=640, help="for a checkpoint")
    add("--peer-side", type=int, default=1280, help="a multiple of 256")
    args = parser.parse_args()
    if args.model is None and args.measure in ("default", "cold"):
        parser.error(f"{args.measure} needs --model")
    sys.stdout.reconfigure(line_buffering=True)
    print(processor())
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["YOLO_CONFIG_DIR"] = scratch
        steps = measures[args.measure](args, Path(scratch))
        next(steps)
        if not args.prepare:
            next(steps, None)


if __name__ == "__main__":
    main()
