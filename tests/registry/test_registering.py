import shutil
import subprocess
import sys

import pytest

from tests.registry.lab import Lab
from trapline import TraplineError
from trapline.files import read_json
from trapline.models.manifest import Manifest
from trapline.registry.resolve import resolve_model
from trapline.stages.tracking import report_failure


def test_register_fills_in_a_parent_and_a_child_run_and_repeating_it_adds_nothing(lab, monkeypatch):
    monkeypatch.setenv("TRAPLINE_COMMIT", "abc123")
    lab.pose(1)
    lab.run("register", "register")
    parent, child = lab.runs()
    assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id
    assert {run.info.status for run in (parent, child)} == {"FINISHED"}
    assert (child.data.params["arm.epochs"], parent.data.tags["mlflow.source.git.commit"]) == ("8", "abc123")
    metrics = read_json(lab.project.path("evaluation", "dinov2") / "metrics.json")
    assert child.data.metrics["trans_test/map50"] == metrics["trans_test"]["map50"]
    history = read_json(lab.project.path("model", "dinov2") / "history.json")
    key = next(iter(history[0]["metrics"]))
    assert lab.steps(child, key) == [epoch["step"] for epoch in history if key in epoch["metrics"]]
    with lab.model() as model:
        assert [(version.number, version.run_id) for version in model.versions()] == [("1", child.info.run_id)]


def test_a_moved_project_keeps_its_registry(lab, tmp_path):
    lab.challenge(1)
    lab.challenge(2)
    lab.root = lab.root.rename(tmp_path / "moved")
    assert not lab.is_stale()
    folder, name = resolve_model("models:/trapline/2", lab.root)
    assert (name, Manifest.load(folder).classes) == ("trapline version 2", lab.classes)
    assert lab.challenge(3, "second")["verdict"] == "promoted"
    assert [path.name for path in tmp_path.iterdir()] == ["moved"]


def test_what_dvc_cannot_see_makes_the_stages_run_again(lab, monkeypatch):
    lab.challenge(1)
    assert not lab.is_stale()
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{lab.root}/other.db")
        assert lab.is_stale()
    for lost in (".trapline/champion", "mlruns"):
        shutil.rmtree(lab.root / lost)
        assert lab.is_stale()
        lab.run("register", "promote")
        assert not lab.is_stale()
    (lab.root / "mlflow.db").unlink()
    assert lab.is_stale()


def test_finding_the_local_champion_imports_no_mlflow(lab):
    lab.challenge(1)
    code = (
        "import sys, pathlib, trapline.registry.location, trapline.stages.runner, trapline.registry.resolve as r;"
        "print(r.resolve_model(None, pathlib.Path())[1], {'mlflow', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=lab.root) == b"trapline version 1 set()\n"


def test_the_first_real_data_replaces_the_samples_champion(lab):
    lab.challenge(1)
    lab.settings["register"] = {"project": "survey"}
    assert lab.challenge(2, audit="failed")["champion"] is None
    with pytest.raises(TraplineError, match="has no champion"):
        resolve_model(None, lab.root)
    first = lab.challenge(3)
    assert (first["verdict"], first["scores"]["champion"]) == ("promoted", None)


def test_a_second_project_in_one_registry_must_pick_another_name(lab, tmp_path, monkeypatch):
    shared = (lab.root / "mlflow.db").rename(tmp_path / "shared.db")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shared}")
    lab.settings["register"] = {"project": "north"}
    lab.challenge(1)
    other = Lab.copy_of(lab.original, tmp_path / "south")
    for project in ("south", ""):
        other.settings["register"] = {"project": project}
        with pytest.raises(TraplineError, match="belongs to another project"):
            other.challenge(2)
    other.settings["register"] = {"project": "south", "name": "south"}
    assert other.challenge(2)["verdict"] == "promoted"
    assert len(lab.ledger().changes) == 1


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        ("models:/trapline@champoin", "has: @champion, /1"),
        ("models:/traplin@champion", "no model 'traplin'"),
        ("models:/trapline", "Write models:/NAME@ALIAS"),
    ],
)
def test_a_wrong_model_uri_is_explained(lab, uri, message):
    lab.challenge(1)
    with pytest.raises(TraplineError, match=message):
        resolve_model(uri, lab.root)


def test_a_damaged_database_is_explained_and_left_alone(lab):
    (lab.root / "mlflow.db").write_text("not a database, though long enough to have a header")
    with pytest.raises(TraplineError, match=r"mlflow\.db can't be used.*move it away"):
        lab.challenge(1)
    assert (lab.root / "mlflow.db").read_text().startswith("not a database")


def test_a_failure_before_any_run_is_recorded_and_told_without_its_secrets(lab, webhook):
    report_failure("trapline", "Can't clone https://me:hunter2@lab/survey.git", lab.root)
    (run,) = lab.runs()
    assert (run.info.status, run.data.tags["trapline.failure"]) == ("FAILED", "Can't clone https://lab/survey.git")
    assert [(each["event"], "hunter2" in str(each)) for each in webhook] == [("failed", False)]
