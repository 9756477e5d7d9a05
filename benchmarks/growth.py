"""How the cost of `trapline run` grows with the data. PROJECT is a first run on cct20-mini, and is left as it is.

python benchmarks/growth.py tenth PROJECT EMPTY_FOLDER     a run on a tenth of it, scored on all its trans_test
python benchmarks/growth.py retrain PROJECT EMPTY_FOLDER   a copy of it, with a tenth more from missouri-bursts
"""

import argparse
import shutil
from pathlib import Path

import pandas as pd
from machine import processor
from processes import measure
from real_data import DATA

from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.evaluation.scores import average_precision
from trapline.files import read_json, write_json
from trapline.inference.catalogued import detect_images
from trapline.inference.detector import Detector
from trapline.project.layout import Project
from trapline.store import Store


def costs(project):
    return pd.DataFrame(read_json(project.timings_file)).T


def run(first, second, data):
    seconds = measure("trapline", "run", "--data", data, folder=second.root).seconds
    table = pd.concat({"project": costs(first), "this run": costs(second)}, axis=1)
    print(f"{seconds:.0f} s in all, on {processor()}\n{table.to_string()}")
    return [(each["seconds"].sum(), each["peak_mb"].max()) for each in map(costs, (first, second))]


def tenth(whole, work):
    source, data, part = DATA / "cct20-mini", work / "tenth", Project(work / "project")
    for folder in (data / "annotations", data / "images", part.root):
        folder.mkdir(parents=True)
    for path in (source / "annotations").glob("*.json"):
        coco = read_json(path)
        images = {image["id"]: image for image in coco["images"][::10]}
        annotations = [each for each in coco["annotations"] if each["image_id"] in images]
        write_json(data / "annotations" / path.name, coco | {"images": [*images.values()], "annotations": annotations})
        for image in images.values():
            shutil.copyfile(source / "images" / image["file_name"], data / "images" / image["file_name"])
    large, small = run(whole, part, data)
    print(f"Ten times the images take {large[0] / small[0]:.1f}× the time and {large[1] / small[1]:.2f}× the memory")
    truth = Catalog.load(whole.path("splits")).in_splits("trans_test").fully_labelled()
    detector = Detector.load(part.path("model", "dinov2"), Store(whole.private / "store", 10**11))
    found = detect_images(detector, Pictures(whole.path("catalog")), truth.images, "Scoring")
    print(f"The tenth's model has a trans_test mAP50 of {average_precision(truth, found).map50:.3f}")


def retrain(first, work):
    source, data, second = DATA / "missouri-bursts", work / "new-cards", Project(work / "project")
    shutil.copytree(first.root, second.root, symlinks=True)
    second.timings_file.unlink()
    table = pd.read_csv(source / "metadata.csv").sort_values(["sequence", "frame"])
    table = table.head(len(Catalog.load(first.path("catalog")).images) // 10)
    for file in map(Path, table["file"]):
        (data / file.parent).mkdir(parents=True, exist_ok=True)
        for name in (file, file.with_suffix(".txt")):
            shutil.copyfile(source / name, data / name)
    shutil.copyfile(source / "classes.txt", data / "classes.txt")
    table.to_csv(data / "metadata.csv", index=False)
    before, after = run(first, second, data)
    print(f"With {len(table)} more images, retraining takes {after[0] / before[0]:.2f} of the first run's stage time")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=("tenth", "retrain"))
    parser.add_argument("project", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    {"tenth": tenth, "retrain": retrain}[args.measure](Project(args.project.resolve()), args.work.resolve())
