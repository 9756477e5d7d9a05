"""Running what is measured in a process of its own."""

import multiprocessing
import os
import subprocess
import sys
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil

from trapline.hardware import measuring

BIN = Path(sys.executable).parent


def measure(program, *arguments, folder=None, env=None, on_line=None):
    """The `Usage` of a program of this environment, with all that it starts. `on_line` gets the process and a line."""
    env = os.environ | {"PATH": os.pathsep.join([str(BIN), *os.get_exec_path()])} | (env or {})
    command, last = [str(BIN / program), *map(str, arguments)], deque(maxlen=30)
    process = psutil.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    with process, measuring(process) as usage:
        for line in (each.decode(errors="replace") for each in process.stdout):
            last.extend([] if "import time:" in line else [line])
            if on_line:
                on_line(process, line)
        code = process.wait()
    if code:
        raise SystemExit(f"{''.join(last)}\n{' '.join(command)} failed")
    return usage


def print_beside(yardstick, usages):
    """A line for each of the named usages, with its ratio to one of them."""
    for name, usage in usages.items():
        ratio = usage.seconds / usages[yardstick].seconds
        print(f"{name:<10}{usage.seconds:6.1f} s{usage.peak_mb / 1000:6.2f} GB{ratio:6.1f}× {yardstick}")


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
