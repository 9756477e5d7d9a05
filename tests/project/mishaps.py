"""`trapline run` in processes of its own, with something going wrong at a chosen place."""

import os
import subprocess
import sys
from pathlib import Path

from trapline.files import PARTIAL

TRIPWIRE = Path(__file__).with_name("tripwire")


def watched(connections):
    """The variables that put `tripwire/sitecustomize.py` into every process."""
    path = os.pathsep.join(filter(None, [str(TRIPWIRE), os.environ.get("PYTHONPATH")]))
    return {"PYTHONPATH": path, "CONNECTIONS": str(connections)}


def run(folder, *arguments, mishap=None):
    """The exit code and all that was said. It returns only when every process has let go of the output."""
    env = os.environ | watched(folder.parent.absolute() / "connections.txt") | ({"MISHAP": mishap} if mishap else {})
    env |= {"PATH": "", "PYTHONIOENCODING": "cp1252"}  # No git, make or scripts, as on a locked-down Windows laptop.
    done = subprocess.run(
        [sys.executable, "-m", "trapline", "run", *map(str, arguments)],
        cwd=folder,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        timeout=900,
    )
    return done.returncode, done.stdout


def leftovers(folder):
    return [path for path in folder.rglob("*") if path.name.endswith((PARTIAL, ".tmp"))]
