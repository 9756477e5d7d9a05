"""Against a real `mlflow server`, with PostgreSQL, S3 and authentication."""

import os
import signal
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.conftest import small_params
from tests.registry.lab import Lab
from trapline import TraplineError
from trapline.files import read_json, write_json
from trapline.registry.gate import Finding
from trapline.registry.promotion import challenge
from trapline.registry.resolve import resolve_model
from trapline.stages import tracking


@pytest.fixture
def lab(trained, mlflow_server, tmp_path, monkeypatch):
    for name, value in mlflow_server.env.items():
        monkeypatch.setenv(name, value)
    lab = Lab.copy_of(trained, tmp_path / "project")
    lab.settings["register"] = {"name": f"model-{uuid.uuid4().hex[:8]}", "project": "survey"}
    return lab


def logged_once(lab, run):
    """Whether each epoch of the trained model is in the run, once."""
    history = read_json(lab.project.path("model", "dinov2") / "history.json")
    keys = {key for epoch in history for key in epoch["metrics"]}
    return all(lab.steps(run, key) == [epoch["step"] for epoch in history if key in epoch["metrics"]] for key in keys)


def test_promotions_at_once_leave_one_champion_and_a_true_record(lab):
    for seed in (1, 2, 3):
        lab.pose(seed)
        lab.run("register")
    all_have_read = threading.Barrier(3)

    def judge(champion):
        if champion is None:
            all_have_read.wait(120)
        return [Finding(champion is None, "Good only as a first model.")], None

    with lab.model() as model, ThreadPoolExecutor(3) as pool:
        outcomes = list(pool.map(lambda version: challenge(model, version, judge), model.versions()))
        (winner,) = (outcome.version for outcome in outcomes if outcome.verdict == "promoted")
        assert {outcome.champion for outcome in outcomes} == {winner} == {model.aliased().number}
        assert [version.tags["verdict"] for version in model.versions()] == [outcome.verdict for outcome in outcomes]
    assert [change.version for change in lab.ledger().changes] == [winner]
    assert resolve_model(f"models:/{model.name}@champion", lab.root)[1] == f"{model.name} version {winner}"


def test_training_killed_midway_resumes_into_the_same_run(lab):
    write_json(lab.project.params_file, lab.params.as_dict())
    dies_after_third_epoch = """
import os, pathlib, signal
from trapline.commands.stage import run_in_project
from trapline.project.layout import Project
from trapline.stages import params, tracking
mirror = tracking.LiveRun.__call__
def mirror_and_die(live, step, metrics):
    mirror(live, step, metrics)
    if step == 2:
        os.kill(os.getpid(), signal.SIGKILL)
tracking.LiveRun.__call__ = mirror_and_die
project = Project(pathlib.Path.cwd())
run_in_project(project, "train", params.Params.load(project.params_file), "dinov2")
"""
    assert subprocess.run([sys.executable, "-c", dies_after_third_epoch], cwd=lab.root).returncode == -signal.SIGKILL
    before = lab.runs()
    assert [run.info.status for run in before] == ["RUNNING"] * 2
    assert before[1].data.metrics
    tracking.report_failure(lab.params.register_.name, "Out of memory.", lab.root)
    assert [run.info.status for run in lab.runs()] == ["FAILED"] * 2

    lab.run("train")
    after = lab.runs()
    assert [run.info.run_id for run in after] == [run.info.run_id for run in before]
    assert after[1].info.status == "FINISHED"
    assert logged_once(lab, after[1])


def test_an_outage_loses_no_training_and_is_not_read_as_no_champion(lab, mlflow_server, monkeypatch, capfd):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    lab.challenge(1)
    lab.pose(2, "second", lab.confused())
    lab.run("register")
    lab.settings["seed"] = small_params().seed
    mlflow_server.stop()
    try:
        with pytest.raises(TraplineError, match="can't be reached"):
            lab.run("promote")
        lab.run("train")
    finally:
        mlflow_server.start()
    assert capfd.readouterr().err.count("Training goes on") == 1
    lab.run("register")
    assert logged_once(lab, lab.runs()[-1])
    assert lab.ledger().champion.number == "1"


def test_no_secret_reaches_a_log_a_parameter_or_a_file(lab, mlflow_server, webhook, monkeypatch, capfd):
    password = os.environ["MLFLOW_TRACKING_PASSWORD"]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server.url.replace("//", f"//trapline:{password}@"))
    lab.settings["train"] = {"pretrained": "https://lab/weights?token=hook-secret"}
    assert lab.challenge(1)["verdict"] == "promoted"
    lab.project.params_file.unlink()
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "hook-secret")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server.url.replace("//", "//trapline:hook-secret@"))
    with pytest.raises(TraplineError, match="refused this login") as refusal:
        lab.ledger()
    for name, value in mlflow_server.env.items():
        monkeypatch.setenv(name, value)
    written = [path.read_text() for path in lab.root.rglob("*.json")]
    everything = str([capfd.readouterr(), refusal.value, webhook, written, [run.to_dictionary() for run in lab.runs()]])
    assert "version 1" in everything
    assert password not in everything
    assert "hook-secret" not in everything
