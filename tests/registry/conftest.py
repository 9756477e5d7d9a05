import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.registry.lab import Lab
from trapline.registry.connection import connect


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    folder = tmp_path_factory.mktemp("empty")
    with connect(folder):
        return folder / "mlflow.db"


@pytest.fixture
def lab(trained, empty_database, tmp_path):
    """A project with a trained model and an empty registry, in a folder whose name needs escaping in a URI."""
    lab = Lab.copy_of(trained, tmp_path / "étude 100% #1")
    shutil.copyfile(empty_database, lab.root / "mlflow.db")
    return lab


@pytest.fixture
def webhook(monkeypatch):
    """The messages that a real listener on loopback receives."""
    heard = []

    class Listener(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Listener) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("TRAPLINE_WEBHOOK_URL", f"http://127.0.0.1:{server.server_port}/hook-secret")
        yield heard
        server.shutdown()
