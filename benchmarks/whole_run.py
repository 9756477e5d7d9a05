"""Time `trapline run` in an empty folder, stage by stage, with the peak memory of all its processes together.

python benchmarks/whole_run.py EMPTY_FOLDER [--data DIR] [any other option of trapline run]
"""

import json
import sys
from pathlib import Path

from machine import processor
from processes import measure


def main(folder: Path, options: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    first = measure("trapline", "run", *options, folder=folder)
    print(f"First run on {processor()}: {first.seconds:.0f} s, {first.peak_mb / 1000:.2f} GB")
    for stage, cost in json.loads((folder / ".trapline/timings.json").read_text()).items():
        print(f"  {stage:28} {cost['seconds']:6.1f} s {cost['peak_mb']:6} MB")
    print(f"With nothing to do: {measure('trapline', 'run', *options, folder=folder).seconds:.1f} s")
    for arm, splits in json.loads((folder / "out/metrics.json").read_text()).items():
        for split, figures in splits.items():
            names = "map50_supported", "map50", "map50_95", "agnostic_ap50"
            print(arm, split, {name: figures[name] and round(figures[name], 3) for name in names})


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
