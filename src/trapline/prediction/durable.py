"""Making what was written outlast a power cut."""

import os
import sys
from pathlib import Path


def sync(*paths: Path) -> None:
    """Files' contents, and folders' lists of names. Windows can't open a folder, and journals its names itself."""
    for path in paths:
        if path.is_file() or sys.platform != "win32":
            descriptor = os.open(path, os.O_RDWR if path.is_file() else os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
