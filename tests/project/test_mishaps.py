"""One project that is killed, stopped and out of disk in turn. The tests run in order."""

import os
import signal

import pytest

from tests.conftest import small_params
from tests.project import mishaps
from tests.project.test_refusals import contents
from trapline.files import read_json
from trapline.project.layout import Project

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the mishaps are signals to a process group")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("mishaps") / "project"
    root.mkdir()
    (root / "notes.tmp.txt").write_text("mine")
    return Project(root)


@pytest.fixture
def run(project, sample):
    before, arm = contents(sample), small_params().arms["dinov2"].model_dump_json()
    yield lambda mishap=None: mishaps.run(project.root, "--data", sample, "--set", f"arms.dinov2={arm}", mishap=mishap)
    assert contents(sample) == before
    assert (project.root / "notes.tmp.txt").read_text() == "mine"


def test_a_data_set_that_is_half_copied_is_not_in_the_project(run, project):
    assert run("kill-group mirror.py:_copy 41")[0] == -signal.SIGKILL
    assert mishaps.leftovers(project.root)
    assert not (project.path("data") / "survey").exists()


def test_a_full_disk_gives_one_message_and_no_output(run, project):
    code, said = run("full-disk stages/ingest.py:ingest 1")
    assert (code, "Traceback" in said) == (2, False)
    assert "The disk is full" in said.splitlines()[-1]
    assert not project.path("catalog").exists()
    assert not mishaps.leftovers(project.root)


def test_ctrl_c_stops_a_stage_tidily(run, project):
    code, said = run("ctrl-c stages/ingest.py:ingest 1")
    assert (code, said.splitlines()[-1]) == (130, "trapline: stopped. The same command goes on from here.")
    assert not mishaps.leftovers(project.root)


def test_a_kill_while_dvc_writes_leaves_its_lock_file_empty(run, project):
    assert run("kill-group dvcfile.py:dump_stages 2")[0] == -signal.SIGKILL
    assert (project.root / "dvc.lock").read_bytes() == b""


def test_training_ends_with_a_parent_that_is_killed(run, project):
    code, said = run("kill-parent learner.py:_save 3")
    assert code == -signal.SIGKILL
    assert "Stage 'validate' is cached" in said
    assert not project.path("model", "dinov2").exists()


def test_the_next_run_resumes_and_ends_as_an_unbroken_one(run, project, trained):
    code, said = run()
    assert code == 0, said
    assert "Resuming frames after epoch" in said
    for output, file in (("model", "history.json"), ("evaluation", "metrics.json")):
        assert read_json(project.path(output, "dinov2") / file) == read_json(trained.path(output, "dinov2") / file)
    assert not mishaps.leftovers(project.root)
