"""Train camera-trap detectors that work on cameras they have never seen.

Each command is a function of this package: `trapline.run`, `trapline.predict` and so on.
"""

import importlib
import os
from typing import Any

from trapline.errors import TraplineError

__version__ = "0.1.0"
_COMMANDS = ("run", "check", "split", "predict", "engine", "evaluate", "compare", "promote", "rollback", "ui", "fetch")
__all__ = ["TraplineError", "__version__", *_COMMANDS]  # noqa: PLE0604

# These libraries report usage or probe the network unless told otherwise before their import.
os.environ.update(
    DVC_NO_ANALYTICS="1",
    GX_ANALYTICS_ENABLED="false",
    HF_HUB_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    YOLO_AUTOINSTALL="false",
    YOLO_OFFLINE="true",
)


def __getattr__(name: str) -> Any:
    """Import a command at its first use, so that `import trapline` loads nothing heavy."""
    if name in _COMMANDS:
        return getattr(importlib.import_module(f"trapline.commands.{name}"), name)
    raise AttributeError(f"module 'trapline' has no attribute {name!r}")
