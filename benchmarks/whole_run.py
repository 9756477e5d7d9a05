"""Time `trapline run` in an empty folder, stage by stage, with the peak memory of all its processes together.

python benchmarks/whole_run.py EMPTY_FOLDER [--data DIR] [any other option of trapline run]
"""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from machine import processor

BIN = Path(sys.executable).parent


def measure(folder: Path, *command: str) -> tuple[float, float]:
    """Seconds and GB."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([BIN / command[0], *command[1:]], cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        with suppress(psutil.TimeoutExpired):
            return_code = process.wait(0.2)
            if return_code:
                raise SystemExit(return_code)
    return time.perf_counter() - started, peak / 1e9


def main(folder: Path, options: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    seconds, peak_gb = measure(folder, "trapline", "run", *options)
    print(f"First run on {processor()}: {seconds:.0f} s, {peak_gb:.2f} GB")
    for stage, cost in json.loads((folder / ".trapline/timings.json").read_text()).items():
        print(f"  {stage:28} {cost['seconds']:6.1f} s {cost['peak_mb']:6} MB")
    print(f"With nothing to do: {measure(folder, 'trapline', 'run', *options)[0]:.1f} s")
    print(f"trapline --help: {measure(folder, 'trapline', '--help')[0]:.2f} s")
    for arm, splits in json.loads((folder / "out/metrics.json").read_text()).items():
        for split, figures in splits.items():
            names = "map50_supported", "map50", "map50_95", "agnostic_ap50"
            print(arm, split, {name: figures[name] and round(figures[name], 3) for name in names})


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
