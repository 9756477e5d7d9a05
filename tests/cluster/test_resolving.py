"""From a git branch to the arguments of the pipeline's tasks."""

import base64
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from trapline.cluster import tasks
from trapline.cluster.sources import clone
from trapline.errors import TraplineError
from trapline.files import write_text

MD5 = "0123456789abcdef0123456789abcdef.dir"
CONFIG = """[core]\n    remote = storage\n['remote "storage"']\n    url = s3://bucket/dvc\n"""
FILES = {
    "params.yaml": "seed: 1\n",
    "cameras.csv": "camera,role\n",
    "trapline.lock": "",
    "data.dvc": f"outs:\n- md5: {MD5}\n  path: data\n",
    ".dvc/config": CONFIG,
}
OUTPUTS = ("commit", "data", "cameras", "ingest_settings", "data_settings", "locate_settings", "settings")


@pytest.fixture
def resolve(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TRAPLINE_STORE", str(tmp_path_factory.mktemp("store")))

    def commit_and_resolve(changes=(), under="", branch=""):
        repository, out = tmp_path_factory.mktemp("repository"), tmp_path_factory.mktemp("out")
        for name, text in (FILES | dict(changes)).items():
            if text is not None:
                write_text(repository / under / name, text)
        git = ["git", "-C", repository, "-c", "user.name=Tester", "-c", "user.email=tester@example.org"]
        for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
            subprocess.run([*git, *command], check=True, capture_output=True)
        tasks.resolve(repository.as_uri(), branch, "job", **{name: str(out / name) for name in OUTPUTS})
        return {name: (out / name).read_text() for name in OUTPUTS}

    return commit_and_resolve


@pytest.mark.parametrize(
    ("changes", "changed"),
    [
        ({"README.md": "Hello", "params.yaml": "# A comment\r\nseed: 1\r\n"}, set()),
        ({"params.yaml": "seed: 1\ntrain: {epochs: 3}\n"}, {"settings"}),
        ({"params.yaml": "seed: 2\n"}, {"data_settings", "locate_settings", "settings"}),
        ({"cameras.csv": "camera,role\nfen,trans_val\n"}, {"cameras"}),
        ({"data.dvc": FILES["data.dvc"].replace("0123", "9999")}, {"data"}),
    ],
)
def test_a_change_reaches_only_the_arguments_that_it_bears_on(resolve, changes, changed):
    before, after = resolve(), resolve(changes)
    assert {name for name in OUTPUTS if before[name] != after[name]} == changed | {"commit"}


def test_a_committed_results_file_reaches_the_pod_that_locates_and_an_edit_runs_it_again(
    resolve, monkeypatch, tmp_path
):
    before, after = (
        resolve({"params.yaml": "locate: {source: md.json}\n", "md.json": text}) for text in ("old", "new")
    )
    assert {name for name in OUTPUTS if before[name] != after[name]} == {"commit", "locate_settings"}
    seen = []
    monkeypatch.setattr(tasks, "run_stage", lambda _, params, *rest: seen.append(params.locate.source_path.read_text()))
    folder = SimpleNamespace(path=tmp_path)
    tasks.run("locate", after["locate_settings"], folder, catalog=folder, splits=folder)
    assert seen == ["new"]


def test_other_code_under_the_same_image_tag_is_not_served_from_the_cache(resolve, monkeypatch):
    before = resolve()
    monkeypatch.setattr(tasks, "code_hash", lambda stage: "other")
    assert resolve()["settings"] != before["settings"]


def test_a_project_in_a_subfolder_is_found_and_its_committed_key_is_left_behind(resolve):
    found = resolve({".dvc/config": CONFIG + "    secret_access_key = hunter2\n"}, under="surveys/north")
    assert json.loads(found["data"]) == {"md5": MD5, "remote": {"url": "s3://bucket/dvc"}}


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"branch": "--no-such"}, "can't be cloned"),
        ({"changes": {"cameras.csv": None}}, "has no cameras.csv"),
        ({"changes": {".dvc/config": ""}}, "dvc remote add"),
        ({"changes": {".dvc/config": CONFIG.replace("s3://", "s3://me:hunter2@")}}, "holds credentials"),
        ({"changes": {"data.dvc": "outs: []\n"}}, "dvc add data"),
        ({"changes": {"params.yaml": "locate: {source: md.json}\n"}}, "no file of the repository"),
        ({"changes": {"params.yaml": "sede: 1\n"}}, "Did you mean 'seed'"),
    ],
)
def test_a_project_that_cant_be_run_ends_the_task_with_the_way_out(resolve, capsys, options, advice):
    with pytest.raises(SystemExit):
        resolve(**options)
    message = capsys.readouterr().err
    assert advice in message
    assert "hunter2" not in message


def test_the_git_token_reaches_the_server_and_not_the_message(tmp_path, monkeypatch):
    offered = []

    class Locked(BaseHTTPRequestHandler):
        def do_GET(self):
            offered.append(self.headers["Authorization"])
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()

    monkeypatch.setenv("TRAPLINE_GIT_TOKEN", "hunter2$HOME")
    with HTTPServer(("127.0.0.1", 0), Locked) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with pytest.raises(TraplineError, match="TRAPLINE_GIT_TOKEN") as refusal:
            clone(f"http://127.0.0.1:{server.server_port}/survey.git", "", tmp_path)
        server.shutdown()
    assert f"Basic {base64.b64encode(b'oauth2:hunter2$HOME').decode()}" in offered
    assert "hunter2" not in str(refusal.value)


def test_arms_are_matched_by_name_whatever_order_kubeflow_collects_them_in(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(tasks, "run_stage", lambda *arguments: calls.append(arguments))
    active = ["dinov2", "yolov8s"]

    def artifact(path, arm=None):
        return SimpleNamespace(path=path, metadata={"arm": arm})

    given = {name: artifact(name) for name in ("validation", "splits", "located")}
    for step, output in zip((1, -1, 1, -1), ("evaluation", "model", "audit", "export"), strict=True):
        given[output] = [artifact(f"{arm}/{output}", arm) for arm in active[::step]]
    tasks.run("register", json.dumps({"params": {"active": active}}), artifact(tmp_path), **given)
    arms = calls[0][2]["arms"]
    assert [(arm, each.model.parent.name, each.audit.parent.name) for arm, each in arms.items()] == [
        (arm,) * 3 for arm in active
    ]
