"""Time and peak memory of choosing a sample from a tagged archive, as `trapline run --data` does before it copies.

The photos are empty files, as choosing opens none. Every camera repeats the same file names, as real ones do. The
yardstick is listing the same folder with each file's size.
"""

import argparse
import csv
import random
import tempfile
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

from large_catalog import CLASSES, FRAMES
from machine import processor
from processes import measure, print_beside

CAMERAS = 100
LISTING = "import os; [os.stat(f'{d}/{f}') for d, _, files in os.walk('archive') for f in files]"
PLAN = """
from pathlib import Path
from trapline.project.intake import Intake
from trapline.project.layout import Project
from trapline.stages.params import Params
Intake.plan(Project(Path('project')), Path('archive'), Params.parse({{'budget': {{'hours': {hours}}}}}, 'benchmark'))
"""


def timelapse_row(camera: str, name: str, taken: datetime, burst: int, label: str) -> dict[str, object]:
    return {"File": name, "RelativePath": f"{camera}\\100RECNX", "DateTime": f" {taken}", "Species": label}


def wildlife_insights_row(camera: str, name: str, taken: datetime, burst: int, label: str) -> dict[str, object]:
    row = {"project_id": 1, "deployment_id": camera, "sequence_id": burst, "filename": name, "timestamp": taken}
    return row | {"location": f"gs://bucket/{camera}-{name}", "genus": "G", "species": "s", "common_name": label}


ROWS = {"timelapse": timelapse_row, "wildlife_insights": wildlife_insights_row}


def write_archive(folder: Path, images: int, kind: str) -> None:
    """Bursts of three, three quarters of them empty, with a long tail of rare classes."""
    rng, counters = random.Random(0), Counter()
    folder.mkdir()
    with (folder / "images.csv").open("w", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(ROWS[kind]("", "", datetime.min, 0, ""))
        for burst in range(images // FRAMES):
            camera = f"cam{rng.randrange(CAMERAS):03}"
            label = "blank" if rng.random() < 0.75 else f"species {min(CLASSES, 1 + int(rng.expovariate(0.2)))}"
            (card := folder / camera / "100RECNX").mkdir(parents=True, exist_ok=True)
            for frame in range(FRAMES):
                counters[camera] += 1
                name = f"IMG_{counters[camera]:04}.JPG"
                (card / name).touch()
                taken = datetime(2020, 1, 1) + timedelta(minutes=5 * burst, seconds=frame)
                table.writerow(ROWS[kind](camera, name, taken, burst, label).values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=300_000)
    parser.add_argument("--format", choices=ROWS, default="timelapse")
    parser.add_argument("--hours", type=float, default=4)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "project").mkdir()
        write_archive(folder / "archive", args.images, args.format)
        runs = {
            "listing": ["-c", LISTING],
            "check": ["-m", "trapline", "check", "archive", "--labels-only"],
            "choosing": ["-c", PLAN.format(hours=args.hours)],
        }
        print(f"{processor()}: {args.images:,} images, {args.format}")
        print_beside("listing", {name: measure("python", *each, folder=folder) for name, each in runs.items()})


if __name__ == "__main__":
    main()
