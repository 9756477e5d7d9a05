"""`trapline predict`."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="photos and videos, in any subfolders; or s3://BUCKET/PREFIX")
    add("--out", metavar="FILE", type=Path, required=True, help="a .json in MegaDetector's format, or a .csv")
    add("--watch", action="store_true", help="follow FOLDER, and append a line for each new file to --out, a .jsonl")
    add("--model", metavar="M", help="a model folder, an export or models:/NAME@ALIAS (default: the champion)")
    add("--threshold", metavar="T", type=float, help="the confidence from which a box counts (default: the model's)")
    add("--video-fps", metavar="N", type=float, default=2.0, help="frames to look at in a second of video (default: 2)")
    add(
        "--time-consistency",
        choices=("off", "video", "all"),
        default="video",
        help="where a box must be seen in two frames to count; 'all' adds bursts (default: video)",
    )

    add = parser.add_argument_group("more outputs").add_argument
    add("--events", metavar="FILE.csv", type=Path, help="species and count for each sequence")
    add("--preview", metavar="FILE.html", type=Path, help="a page with boxes, species by camera and activity by hour")
    add("--sort-into", metavar="DIR", type=Path, help="copies of the files, in a folder for each species")
    add("--review", metavar="N", type=int, help="the N photos most worth labelling, in a folder beside --out")

    add = parser.add_argument_group("Camtrap DP").add_argument
    add("--camtrap-dp", metavar="DIR", type=Path, help="a Camera Trap Data Package; needs --deployments")
    add("--deployments", metavar="FILE.csv", type=Path, help="columns camera, latitude, longitude and utc_offset")
    add(
        "--sensitive", metavar="SPECIES", action="append", default=[], help="round its places to 0.1 degree; repeatable"
    )
    add(
        "--sampling-design",
        metavar="NAME",
        default="opportunistic",
        help="as Camtrap DP names it (default: %(default)s)",
    )


def main(args: argparse.Namespace) -> None:
    from trapline.commands.predict import predict

    options = {name: value for name, value in vars(args).items() if name != "main"}
    print(predict(**options))
