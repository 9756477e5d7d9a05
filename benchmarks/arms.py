"""Size and response time of every shipped arm, with random weights, as a Markdown table.

python benchmarks/arms.py [ARM ...] [--preset cpu]
trapline compare --json > comparison.json && python benchmarks/arms.py --trained comparison.json
"""

import argparse
import json
from pathlib import Path

import torch
from machine import processor
from real_data import DATA

from trapline.data.decoding import decode
from trapline.evaluation.response import response_ms
from trapline.hardware import keep_freed_memory
from trapline.inference.detector import Detector
from trapline.inference.torch_runtime import TorchRuntime
from trapline.models.families import SHIPPED_ARMS, parse_arm
from trapline.models.manifest import Manifest
from trapline.report.summary import overview

CLASSES = [f"species {number}" for number in range(15)]
"""As many as CCT20 has."""
MAX_SIDE, PROPOSALS = 1024, 100
"""R-CNN takes a ResNet-101 pass for each proposal, so its 2,000 would take minutes a picture."""
PEER = "yolov8n"


def measure(name, preset, pictures):
    recipe = SHIPPED_ARMS[name].model_dump()
    changes = {"proposals": PROPOSALS, "preset": preset}
    arm = parse_arm(recipe | {key: value for key, value in changes.items() if key in recipe and value})
    torch.manual_seed(0)
    network = arm.build(len(CLASSES))
    unused = {"arm": name, "recipe": {}, "data_hash": "", "cameras": []}
    manifest = Manifest(classes=CLASSES, inputs=network.inputs, max_side=MAX_SIDE, **unused)
    return {
        "stages": network.stages(),
        "input": "{1} × {0}".format(*network.inputs.frame_hw),
        "parameters": sum(each.numel() for each in network.parameters()) / 1e6,
        "mb": sum(each.nbytes for each in network.state_dict().values()) / 1e6,
        "ms": response_ms(Detector(manifest, TorchRuntime(network)), pictures),
    }


def markdown(rows):
    print("\n".join(f"| {' | '.join(cells)} |" for cells in [rows[0], ["---"] * len(rows[0]), *rows[1:]]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("arms", nargs="*", default=list(SHIPPED_ARMS), metavar="ARM")
    parser.add_argument("--preset", choices=["cpu"], help="for the arms that have it")
    parser.add_argument("--pictures", type=int, default=5)
    parser.add_argument("--trained", type=Path, metavar="JSON", help="print the table of `trapline compare` instead")
    args = parser.parse_args()
    if args.trained:
        markdown(overview(json.loads(args.trained.read_text(encoding="utf-8"))))
        return
    keep_freed_memory()
    files = sorted((DATA / "cct20-mini").rglob("*.jpg"))[: args.pictures]
    if not files:
        parser.error(f"there are no pictures in {DATA / 'cct20-mini'}; set TRAPLINE_TEST_DATA")
    pictures = [decode(file.read_bytes(), MAX_SIDE) for file in files]
    figures = {name: measure(name, args.preset, pictures) for name in dict.fromkeys([PEER, *args.arms])}
    rows = [["Arm", "Stages", "Input", "Parameters", "Size", "Response", f"Times {PEER}'s"]]
    for name, row in sorted(figures.items(), key=lambda item: (item[1]["stages"], item[1]["ms"])):
        sizes = f"{row['parameters']:.1f} M", f"{row['mb']:.0f} MB"
        times = f"{row['ms']:,.0f} ms", f"{row['ms'] / figures[PEER]['ms']:.1f}"
        rows.append([f"`{name}`", str(row["stages"]), row["input"], *sizes, *times])
    markdown(rows)
    print(f"\ntorch on {processor()}, {torch.get_num_threads()} threads; at most {PROPOSALS} proposals.")


if __name__ == "__main__":
    main()
