"""The champion of a whole real run, as MLflow's own tools see it."""

import base64
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import requests
from PIL import Image

from tests.servers import HOST, Server, free_ports
from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.inference.detector import Detector
from trapline.registry.resolve import resolve_model

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the servers are stopped by process group")
NO_PICKLE = {"MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false"}


@pytest.fixture(scope="module")
def photo(staged):
    """An image, and the confidences that the trained weights give its boxes."""
    file = Catalog.load(staged.path("splits")).in_splits("train").boxes["file"][0]
    pictures, detector = Pictures(staged.path("catalog")), Detector.load(staged.path("model", "dinov2"))
    (found,) = detector.detect([pictures.read(file)])
    return pictures.encoded(file), found.confidence


def test_the_champion_predicts_in_a_fresh_process_with_no_torch_and_no_pickle(staged, photo):
    code = (
        "import sys, json, mlflow, pandas; model = mlflow.pyfunc.load_model('models:/trapline@champion');"
        "answer = model.predict(pandas.DataFrame({'image': [sys.stdin.buffer.read()]}), params={'threshold': 0.0});"
        "print(json.dumps([answer['detections'][0][0], 'torch' in sys.modules]))"
    )
    command, env = [sys.executable, "-c", code], os.environ | NO_PICKLE
    best, has_torch = json.loads(subprocess.check_output(command, input=photo[0], cwd=staged.root, env=env))
    assert best["confidence"] == pytest.approx(photo[1][0], abs=0.02)
    assert not has_torch
    assert resolve_model(None, staged.root)[0].name == "fp32"


def test_mlflow_models_serve_answers_each_image_even_beside_a_broken_one(staged, photo, tmp_path):
    (port,) = free_ports(1)
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", "models:/trapline@champion"]
    command += ["--env-manager", "local", "--host", HOST, "--port", port]
    env = {
        "MLFLOW_TRACKING_URI": f"sqlite:///{staged.root / 'mlflow.db'}",
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
    }
    rows = [{"image": base64.b64encode(data).decode()} for data in (photo[0], b"not a picture")]
    with Server(command, tmp_path, port, own_env=env | NO_PICKLE).running() as server:
        body = {"dataframe_records": rows, "params": {"threshold": 0.0}}
        good, broken = requests.post(f"{server.url}/invocations", json=body, timeout=120).json()["predictions"]
    assert good["detections"][0]["confidence"] == pytest.approx(photo[1][0], abs=0.02)
    assert (good["failure"], broken) == (None, {"detections": None, "failure": "it is not a JPEG or PNG image"})


def test_artifacts_hold_no_pickle_no_exif_and_none_of_the_users_files(staged):
    files = [path for path in (staged.root / "mlruns").rglob("*") if path.is_file()]
    kinds = {".json", ".parquet", ".csv", ".jpg", ".png", ".safetensors", ".onnx", ".yaml", ".txt", ""}
    assert {path.suffix for path in files} <= kinds
    pictures = [path for path in files if path.suffix in (".jpg", ".png")]
    assert pictures
    # The audit and the exports' references are the only sources of pictures, and they leave people out.
    assert all({"audit", "references"} & set(path.parts) and not Image.open(path).getexif() for path in pictures)


def test_the_ui_serves_the_model_on_loopback_and_stops_with_its_command(staged, tmp_path):
    (port,) = free_ports(1)
    command = [sys.executable, "-m", "trapline", "ui", "--no-browser", "--port", port]
    (tmp_path / "mlflow.db").write_bytes((staged.root / "mlflow.db").read_bytes())
    with Server(command, tmp_path, port).running() as server:
        address = f"{server.url}/api/2.0/mlflow/registered-models/alias?name=trapline&alias=champion"
        assert requests.get(address, timeout=120).json()["model_version"]["version"] == "1"
        family = psutil.Process(server.process.pid).children(recursive=True)
        listening = {c.laddr.ip for child in family for c in child.net_connections() if c.status == "LISTEN"}
        assert listening == {HOST}
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0
        psutil.wait_procs(family, timeout=10)
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((HOST, port))
