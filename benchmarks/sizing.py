"""Size a deployment from a finished project: `python benchmarks/sizing.py PROJECT`.

Run it on a project whose stages last ran with an empty store, or the features will seem free.
"""

import argparse
import os
from pathlib import Path

from trapline.data.catalog import Catalog
from trapline.files import read_json
from trapline.hardware import cores
from trapline.project.estimate import folder_bytes
from trapline.project.layout import Project
from trapline.stages.graph import STAGES

SIZES = (1_000_000, 10_000_000)
FIXED = ("audit", "export", "register", "report")
"""Stages that run the network on a capped number of images, or on none."""


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    project = Project(parser.parse_args().project)
    catalog = Catalog.load(project.path("splits"))
    images, costs = len(catalog.images), read_json(project.timings_file)
    headings = [f"{size // 1_000_000} million" for size in SIZES]

    print(f"Measured on {images:,} images with {cores()} cores, and multiplied out.\n")
    row("Stage", "Seconds", "Peak GB", "ms an image", *(f"Hours, {heading}" for heading in headings))
    row("---", *["---:"] * 5)
    totals = [0.0] * len(SIZES)
    for name in sorted(costs, key=lambda name: list(STAGES).index(name.partition("@")[0])):
        seconds, fixed = costs[name]["seconds"], name.partition("@")[0] in FIXED
        hours = [seconds * (1 if fixed else size / images) / 3600 for size in SIZES]
        totals = [total + each for total, each in zip(totals, hours, strict=True)]
        scaled = (
            ["capped", "", ""] if fixed else [f"{1000 * seconds / images:.1f}", *(f"{each:,.0f}" for each in hours)]
        )
        row(name, f"{seconds:.0f}", f"{costs[name]['peak_mb'] / 1000:.1f}", *scaled)
    row("All", f"{sum(cost['seconds'] for cost in costs.values()):.0f}", "", "", *(f"{each:,.0f}" for each in totals))

    tables = sum(table.memory_usage(deep=True).sum() for table in (catalog.images, catalog.boxes, catalog.tags))
    places = {
        "Originals, in the DVC remote": folder_bytes(project.path("data")),
        "Catalog and packed pictures": folder_bytes(project.path("catalog")),
        "Augmented copies": folder_bytes(project.path("augmented")),
        "Store": folder_bytes(project.root / os.environ.get("TRAPLINE_STORE", ".trapline/store")),
        "Catalog's tables, in memory": tables,
    }
    print()
    row("Room", "kB an image", *(f"GB, {heading}" for heading in headings))
    row("---", *["---:"] * 3)
    for name, total in places.items():
        row(name, f"{total / images / 1e3:,.1f}", *(f"{total / images * size / 1e9:,.1f}" for size in SIZES))


if __name__ == "__main__":
    main()
