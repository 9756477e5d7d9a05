"""`trapline.ui`."""

import os
import socket
import subprocess
import sys
import time
import webbrowser
from contextlib import suppress
from pathlib import Path

import psutil

from trapline.errors import TraplineError
from trapline.progress import say
from trapline.registry.connection import connect, open_existing, tracking_uri

_LOOPBACK = "127.0.0.1"


def ui(port: int = 5000, browser: bool = True, project: str | Path = ".") -> None:
    """Serve the project's MLflow to this machine alone, until interrupted. A server has pages of its own."""
    location = open_existing(Path(project))
    if location.server.startswith(("http://", "https://")):
        _show(str(location), browser)
        return
    if not 0 < port < 65536 or _answers(port):
        raise TraplineError(f"Port {port} is in use or out of range. Choose another with --port.")
    with connect(location.project):  # Mends the paths of a project that was moved.
        pass
    command = [sys.executable, "-m", "mlflow", "server", "--host", _LOOPBACK, "--port", str(port), "--workers", "1"]
    command += ["--no-serve-artifacts", "--uvicorn-opts", "--log-level warning"]
    # A database's address may hold a password, which a command line would show to every user.
    settings = {"MLFLOW_BACKEND_STORE_URI": tracking_uri(location), "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    say("Starting MLflow. Ctrl+C stops it.")
    server = psutil.Popen(command, cwd=location.project, env=os.environ | settings, stdout=subprocess.DEVNULL)
    try:
        with suppress(KeyboardInterrupt):
            while server.poll() is None and not _answers(port):
                time.sleep(0.2)
            if server.poll() is None:
                _show(f"http://{_LOOPBACK}:{port}", browser)
            if server.wait() > 0:
                raise TraplineError(f"MLflow stopped, for the reason above. Check {location} and --port.")
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [*server.children(recursive=True), server]:
                process.terminate()


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_LOOPBACK, port)) == 0


def _show(address: str, browser: bool) -> None:
    say(f"MLflow is at {address}")
    if browser:
        webbrowser.open(address)
