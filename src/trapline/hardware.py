"""Getting the most from the machine at hand."""

import ctypes
import gc
import platform
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING

import psutil

if TYPE_CHECKING:
    import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_SAMPLE_S, _SAMPLES_A_LISTING = 0.1, 5


def cores() -> int:
    """The processors that this process may use."""
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1


def keep_freed_memory() -> None:
    """Stop glibc from returning each large tensor to the kernel, only to fault its pages in again at the next step."""
    if libc := _glibc():
        libc.mallopt(_M_MMAP_THRESHOLD, 1 << 30)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


def return_freed_memory() -> None:
    """For a process that goes on to other work."""
    gc.collect()
    gc.freeze()  # What is left is the libraries' own, and takes a third of a second to go through.
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    if libc := _glibc():
        libc.malloc_trim(0)


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL("libc.so.6") if platform.libc_ver()[0] == "glibc" else None


@dataclass
class Usage:
    seconds: float = 0
    peak_mb: float = 0


@contextmanager
def measuring(process: psutil.Process | None = None) -> Iterator[Usage]:
    """The block's time, and the most memory seen: of `process` and all that it started, or of this one alone."""
    usage, started, ended = Usage(), time.perf_counter(), threading.Event()

    def watch() -> None:
        watched = [process or psutil.Process()]
        for sample in count():
            with suppress(psutil.Error):
                if process and sample % _SAMPLES_A_LISTING == 0:
                    watched = [process, *process.children(recursive=True)]
                usage.peak_mb = max(usage.peak_mb, sum(each.memory_info().rss for each in watched) / 1e6)
            if ended.wait(_SAMPLE_S):
                return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield usage
    finally:
        usage.seconds = time.perf_counter() - started
        ended.set()
        watcher.join()


def best_device() -> "torch.device":
    import torch

    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_fast_bfloat16(device: "torch.device") -> bool:
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(torch.cpu.get_capabilities().get(feature) for feature in ("amx_bf16", "avx512_bf16"))
