"""Naming the machine that a figure was measured on."""

import platform
import re
from pathlib import Path

from trapline.hardware import cores

_EXTENSIONS = {"amx_bf16": "AMX", "avx512f": "AVX-512", "avx2": "AVX2"}


def processor() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    name = re.search(r"model name\s*: (.*)", text)
    best = [title for flag, title in _EXTENSIONS.items() if flag in text.split()][:1]
    return ", ".join([f"{cores()} cores of {name[1] if name else platform.processor()}", *best])
