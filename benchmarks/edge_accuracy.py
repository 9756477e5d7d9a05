"""The edge model's exports beside each other, and beside its teacher, on the held-out splits.

    python benchmarks/edge_accuracy.py PROJECT

PROJECT is a folder where `trapline run --arm edge` has finished.
"""

import sys
from pathlib import Path

import pandas as pd

from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.evaluation.intervals import paired_difference
from trapline.evaluation.scores import Scores
from trapline.inference.catalogued import detect_images
from trapline.inference.detector import Detector
from trapline.inference.exported import graph_files
from trapline.project.layout import Project

METRIC = "map50_supported"


def main(project):
    catalog, pictures = Catalog.load(project.path("splits")), Pictures(project.path("catalog"))
    exports = {name: project.path("export", "edge") / name for name in ("fp32", "int8")}
    for name, folder in exports.items():
        print(f"{name}: {sum(path.stat().st_size for path in graph_files(folder).values()) / 1e6:.2f} MB of graphs")
    taught = pd.read_parquet(project.path("evaluation", "dinov2") / "detections.parquet")
    for split in ("trans_val", "trans_test"):
        truth = catalog.in_splits(split)
        found = {name: detect_images(Detector.load(at), pictures, truth.images, name) for name, at in exports.items()}
        scores = {name: Scores.of(truth, each, seed=0) for name, each in (found | {"dinov2": taught}).items()}
        for name, each in scores.items():
            print(split, name, *(f"{metric} {each.estimate(metric)}" for metric in (METRIC, "map50", "agnostic_ap50")))
        print(split, "int8 less fp32:", paired_difference(scores["int8"], scores["fp32"], METRIC))
        share = scores["int8"].estimate(METRIC).value / scores["dinov2"].estimate(METRIC).value
        print(f"{split} int8 has {share:.0%} of dinov2's {METRIC}")


if __name__ == "__main__":
    main(Project(Path(sys.argv[1])))
