"""Time and peak memory of `trapline check` and `trapline split` on the labels of a very large survey.

The target is a minute and 2 GB each, for 600,000 images. No image is opened. The yardstick is `json.load` of the same
file, in a process of its own.
"""

import argparse
import json
import random
import tempfile
import uuid
from datetime import datetime, timedelta
from pathlib import Path

from machine import processor
from processes import measure, print_beside

CAMERAS, CLASSES, FRAMES = 400, 40, 3


def records(images: int):
    """Bursts of three, three quarters of them empty, with a long tail of rare classes."""
    rng = random.Random(0)
    for burst in range(images // FRAMES):
        camera, sequence = f"cam{rng.randrange(CAMERAS):03}", str(uuid.UUID(int=rng.getrandbits(128)))
        label = 0 if rng.random() < 0.75 else min(CLASSES, 1 + int(rng.expovariate(0.2)))
        for frame in range(FRAMES):
            name = str(uuid.UUID(int=rng.getrandbits(128)))
            taken = datetime(2020, 1, 1) + timedelta(minutes=5 * burst, seconds=frame)
            image = {"id": name, "file_name": f"{camera}/{name}.jpg", "width": 2048, "height": 1536}
            image |= {"location": camera, "seq_id": sequence, "frame_num": frame + 1, "datetime": str(taken)}
            box = {"bbox": [rng.uniform(0, 1500), rng.uniform(0, 1000), 400, 300]} if label else {}
            yield image, {"id": name, "image_id": name, "category_id": label, **box}


def write_survey(path: Path, images: int) -> None:
    categories = [{"id": n, "name": f"species {n}" if n else "empty"} for n in range(CLASSES + 1)]
    listed, annotations = zip(*((json.dumps(a), json.dumps(b)) for a, b in records(images)), strict=True)
    path.write_text(
        f'{{"categories": {json.dumps(categories)}, "images": [{",".join(listed)}], '
        f'"annotations": [{",".join(annotations)}]}}'
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=600_000)
    images = parser.parse_args().images
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "survey").mkdir()
        write_survey(folder / "survey/labels.json", images)
        print(
            f"{processor()}: {images:,} images, {(folder / 'survey/labels.json').stat().st_size / 1e6:.0f} MB of JSON"
        )
        runs = {
            "json.load": ["-c", "import json; json.load(open('survey/labels.json'))"],
            "check": ["-m", "trapline", "check", "survey", "--labels-only"],
            "split": ["-m", "trapline", "split", "survey", "--labels-only", "--out", "splits.csv"],
        }
        print_beside("json.load", {name: measure("python", *each, folder=folder) for name, each in runs.items()})


if __name__ == "__main__":
    main()
