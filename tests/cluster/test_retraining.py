"""One project's life through the real pipeline under `kfp.local`, against MLflow, PostgreSQL and SeaweedFS.

Each fixture is the next event, so the tests share the runs and must stay in this order.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import psutil
import pytest

from tests.conftest import small_params
from tests.servers import BUCKET
from trapline.data.cameras import HEADER
from trapline.files import read_json, write_json

MODEL = "retrained"
WEAK_EPOCHS, GOOD_EPOCHS = 2, 8
ROLES = dict.fromkeys(("brook", "copse", "fen", "glade", "marsh"), "cis")
ROLES |= {"pond": "trans_val", "heath": "trans_test", "ridge": "trans_test"}
"""Pinned, because on some cameras even the weak model scores 1, and nothing could be better."""
WEBHOOK_SECRET, GIT_TOKEN = "a-private-hook", "a-private-git-token"
ALWAYS_RUN = ["resolve", "register", "promote", "report", "close"]


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.heard.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.send_response(204)
        self.end_headers()


class Engineer:
    """Types what docs/cluster.md says, in a project folder."""

    def __init__(self, folder, servers, heard):
        self.folder, self.servers, self.heard, self.logs = folder, servers, heard, []
        self.env = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}

    def type(self, *command, env=()):
        result = subprocess.run(command, cwd=self.folder, env=self.env | dict(env), capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def commit(self, epochs=None):
        if epochs:
            write_json(self.folder / "params.yaml", recipe(epochs))
        self.type("git", "add", "--all")
        self.type("git", "-c", "user.name=Tester", "-c", "user.email=tester@example.org", "commit", "-m", "Change")

    def retrain(self, meanwhile=None):
        log = self.folder.parent / f"{len(self.logs)}.log"
        self.logs.append(log)
        self.heard.clear()
        with log.open("w") as stream:
            command, env = ["trapline", "cluster", "local"], self.env | self.servers
            process = subprocess.Popen(command, cwd=self.folder, env=env, stdout=stream, stderr=stream)
            if meanwhile:
                meanwhile(process)
            process.wait()
        text = re.sub(r"\x1b\[[0-9;]*m", "", log.read_text())
        run = SimpleNamespace(code=process.returncode, log=text, heard=list(self.heard))
        run.tasks = re.findall(r"Executing task '(\w+)'", text)
        if page := re.search(r"^Report: (.+)", text, re.MULTILINE):
            run.report = Path(page[1]).parent
            run.promotion = read_json(run.report.parents[1] / "promote" / "out" / "promotion.json")
        return run


def recipe(epochs):
    values = small_params().as_dict()
    values["arms"] = {"dinov2": values["arms"]["dinov2"] | {"epochs": epochs}}
    values["register"] = {"name": MODEL, "project": "retraining-test"}
    values["evaluate"] |= {"max_train_images": 4, "resamples": 100}
    values["audit"] |= {"max_images": 2, "covered": 1, "moved": 2, "pictures": 1, "label_images": 0}
    values["export"] |= {"max_images": 4}
    return values


@pytest.fixture(scope="module")
def registry(mlflow_server):
    from mlflow import MlflowClient

    with patch.dict(os.environ, mlflow_server.env):
        yield MlflowClient(mlflow_server.url, mlflow_server.url)


def champion(registry):
    return str(registry.get_registered_model(MODEL).aliases["champion"])


def runs(registry):
    """The project's parent runs and their children, oldest first."""
    experiment = registry.get_experiment_by_name(MODEL)
    found = registry.search_runs([experiment.experiment_id], order_by=["start_time"]) if experiment else []
    children = [run for run in found if "mlflow.parentRunId" in run.data.tags]
    return [run for run in found if run not in children], children


@pytest.fixture(scope="module")
def engineer(sample, s3, mlflow_server, tmp_path_factory):
    """A project that has been through `dvc repro`, with its data pushed."""
    folder = tmp_path_factory.mktemp("retraining") / "project"
    folder.mkdir()
    webhook = HTTPServer(("127.0.0.1", 0), Webhook)
    webhook.heard = []
    threading.Thread(target=webhook.serve_forever, daemon=True).start()
    servers = s3.env | mlflow_server.env
    servers |= {"TRAPLINE_STORE": f"s3://{BUCKET}/store", "TRAPLINE_GIT_TOKEN": GIT_TOKEN}
    servers["TRAPLINE_WEBHOOK_URL"] = f"http://127.0.0.1:{webhook.server_port}/{WEBHOOK_SECRET}"
    engineer = Engineer(folder, servers, webhook.heard)
    for name in (*mlflow_server.env, "TRAPLINE_STORE"):
        engineer.env.pop(name, None)

    write_json(folder / "params.yaml", recipe(WEAK_EPOCHS))
    (folder / "cameras.csv").write_text(HEADER + "".join(f"sample-{name},{role},,\n" for name, role in ROLES.items()))
    engineer.type("trapline", "run", "--data", sample, "--prepare")
    engineer.type("dvc", "repro", "evaluate")
    engineer.type("dvc", "remote", "add", "--default", "storage", f"s3://{BUCKET}/dvc")
    engineer.type("dvc", "push", "data.dvc", env=s3.env)
    engineer.commit()
    yield engineer
    webhook.shutdown()
    webhook.server_close()


@pytest.fixture(scope="module")
def first(engineer, registry):
    """Its training is killed as soon as MLflow has heard of an epoch."""
    before = {}

    def kill_training(pipeline):
        while pipeline.poll() is None:
            time.sleep(0.2)
            with suppress(psutil.Error):
                for task in psutil.Process(pipeline.pid).children(recursive=True):
                    if "train" in task.cmdline() and "kfp.dsl.executor_main" in task.cmdline():
                        task.suspend()  # So that it can't finish while MLflow is asked.
                        if (children := runs(registry)[1]) and children[0].data.metrics:
                            before.update(run=children[0])
                            (on_disk,) = engineer.folder.glob(".trapline/cluster/.trapline/store-*")
                            shutil.rmtree(on_disk)  # A new pod has only what is on S3.
                            return task.kill()
                        task.resume()

    run = engineer.retrain(kill_training)
    assert run.code == 0, run.log
    run.killed, run.commit = before["run"], engineer.type("git", "rev-parse", "HEAD").strip()
    return run


def test_the_first_model_is_promoted(first, registry):
    assert (first.promotion["verdict"], champion(registry)) == ("promoted", "1"), first.promotion
    (message,) = first.heard
    assert "promoted" in message
    (parent,), _ = runs(registry)
    assert parent.info.status == "FINISHED"
    assert first.commit in parent.data.tags.values()


def test_killed_training_resumes_into_the_same_run(first, registry):
    assert first.tasks.count("train") == 2
    assert "Resuming" in first.log
    _, (child,) = runs(registry)
    assert (child.info.run_id, child.info.status) == (first.killed.info.run_id, "FINISHED")
    (model,) = first.report.parents[1].parent.rglob("train/out/history.json")
    for name in first.killed.data.metrics:
        logged = sorted((each.step, each.value) for each in registry.get_metric_history(child.info.run_id, name))
        trained = [(each["step"], each["metrics"][name]) for each in read_json(model) if name in each["metrics"]]
        assert logged == trained


def test_the_metrics_are_those_of_dvc_repro(first, engineer):
    by_dvc = read_json(engineer.folder / "out" / "arms" / "dinov2" / "evaluation" / "metrics.json")
    assert by_dvc["trans_test"]["map50"] > 0
    (by_kubeflow,) = first.report.parents[2].rglob("evaluate/out/metrics.json")
    assert read_json(by_kubeflow) == by_dvc


def test_kubeflows_ui_is_given_the_metrics_and_the_report(first):
    shown = read_json(first.report.parent / "executor_output.json")["artifacts"]["metrics"]["artifacts"][0]["metadata"]
    assert shown["dinov2/trans_val/map50"] == read_json(first.report / "metrics.json")["dinov2"]["trans_val"]["map50"]
    assert (first.report.parent / "page").read_bytes() == (first.report / "index.html").read_bytes()


def test_a_commit_with_unchanged_data_trains_nothing(first, engineer, registry):
    (engineer.folder / "README.md").write_text("A survey.\n")
    engineer.commit()
    run = engineer.retrain()
    assert (run.code, run.tasks) == (0, ALWAYS_RUN), run.log
    assert (run.promotion["verdict"], run.promotion["version"], run.heard) == ("unchanged", "1", [])
    assert len(registry.search_model_versions(f"name='{MODEL}'")) == 1


@pytest.fixture(scope="module")
def spoilt(first, engineer):
    """A commit whose train cameras have their species swapped round. Its data is not pushed yet."""
    (labels,) = engineer.folder.glob("data/*/annotations.json")
    coco = json.loads(labels.read_text())
    for box in coco["annotations"]:
        camera = box["image_id"].partition("/")[0].removeprefix("sample-")
        if box["category_id"] and ROLES[camera] == "cis":
            box["category_id"] = box["category_id"] % 3 + 1
    shutil.copy(engineer.folder / "data.dvc", engineer.folder.parent)
    write_json(labels, coco)
    engineer.type("dvc", "add", "data")
    engineer.commit()


def test_a_failed_run_is_closed_as_failed_and_announced(spoilt, engineer, registry):
    run = engineer.retrain()
    assert (run.code, run.tasks) == (2, ["resolve", "ingest", "ingest", "ingest", "close"]), run.log
    assert "dvc push data.dvc" in run.log
    assert "Traceback" not in run.log
    assert [parent.info.status for parent in runs(registry)[0]] == ["FINISHED", "FAILED"]
    (message,) = run.heard
    assert "failed" in message.lower()


def test_a_model_of_spoilt_labels_is_refused_in_a_successful_run(spoilt, engineer, registry):
    engineer.type("dvc", "push", "data.dvc", env=engineer.servers)
    run = engineer.retrain()
    assert run.code == 0, run.log
    assert (run.promotion["verdict"], run.promotion["version"], champion(registry)) == ("refused", "2", "1")
    assert run.promotion["scores"]["challenger"] < run.promotion["scores"]["champion"]
    (message,) = run.heard
    assert "refused" in message


@pytest.fixture(scope="module")
def better(spoilt, engineer):
    shutil.copy(engineer.folder.parent / "data.dvc", engineer.folder)
    engineer.commit(epochs=GOOD_EPOCHS)
    return engineer.retrain()


def test_a_better_model_is_promoted_without_ingesting_again(better, registry):
    assert better.code == 0, better.log
    assert (better.promotion["verdict"], champion(registry)) == ("promoted", better.promotion["version"])
    assert better.promotion["scores"]["challenger"] > better.promotion["scores"]["champion"]
    assert better.tasks[:2] == ["resolve", "train"]


def test_the_next_run_respects_a_rollback(better, engineer, registry):
    engineer.type("trapline", "rollback", env=engineer.servers)
    assert champion(registry) == "1"
    run = engineer.retrain()
    assert (run.code, run.tasks) == (0, ALWAYS_RUN), run.log
    assert (run.promotion["verdict"], champion(registry)) == ("refused", "1")
    assert "rolled back" in " ".join(run.promotion["reasons"])


def test_no_secret_is_in_a_log_a_parameter_or_an_output(first, engineer, registry, mlflow_server, postgres):
    secrets = [engineer.servers[name] for name in ("AWS_SECRET_ACCESS_KEY", "MLFLOW_TRACKING_PASSWORD")]
    secrets += [WEBHOOK_SECRET, GIT_TOKEN, postgres.env["PGPASSWORD"]]
    files = [*engineer.logs, mlflow_server.log, *(engineer.folder / ".trapline" / "cluster").rglob("*")]
    texts = {path: path.read_bytes() for path in files if path.is_file()}
    texts["MLflow"] = repr((runs(registry), registry.search_model_versions(f"name='{MODEL}'"))).encode()
    assert [(name, secret) for name, text in texts.items() for secret in secrets if secret.encode() in text] == []
