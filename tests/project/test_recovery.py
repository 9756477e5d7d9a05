"""The parts that let a run go on after a kill, each by itself."""

import errno
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest
from dvc.lock import Lock

from trapline import TraplineError
from trapline.errors import describe
from trapline.files import PARTIAL, write_text
from trapline.project import mirror
from trapline.project.intake import Intake
from trapline.project.layout import Project
from trapline.project.recovery import exclusive, recovering
from trapline.project.worker import VARIABLE, worker
from trapline.stages.params import Params
from trapline.store import Store

HAND_OVER = "import sys; from trapline.project.worker import hand_over; sys.exit(not hand_over(sys.argv[1]))"


def in_one_worker(*snippets):
    """Whether each succeeded."""
    with worker("builtins:exec") as variables:
        commands = ([sys.executable, "-c", HAND_OVER, snippet] for snippet in snippets)
        return [subprocess.run(command, env=os.environ | variables).returncode == 0 for command in commands]


def test_the_stages_of_a_run_share_a_process():
    assert in_one_worker("import sys; sys.seen = 1", "import sys; assert sys.seen") == [True, True]


@pytest.mark.parametrize(
    ("snippet", "message"),
    [
        ("import trapline; raise trapline.TraplineError('No 狸 here.')", "^No 狸 here.$"),
        ("raise RuntimeError('IoError: No space left on device')", "The disk is full"),
        ("1 / 0", "the error above"),
        ("import os; os._exit(137)", "memory runs out"),
    ],
)
def test_a_stage_that_fails_gives_its_run_one_message(snippet, message):
    with pytest.raises(TraplineError, match=message):
        in_one_worker(snippet)


@pytest.mark.skipif(os.name != "posix", reason="Windows has pipes, not sockets in folders")
def test_no_other_user_can_reach_the_worker():
    with worker("builtins:exec") as variables:
        socket = Path(variables[VARIABLE].partition(" ")[2])
        assert socket.is_socket()
        assert socket.parent.stat().st_mode & 0o077 == 0
    assert not socket.parent.exists()


def test_a_stage_whose_command_was_killed_does_not_hold_its_run_up(monkeypatch):
    monkeypatch.setattr("trapline.project.worker._EXIT_S", 0.2)
    orphan = "import os, time; os.kill({}, 9); time.sleep(60)"
    hand_over = HAND_OVER.replace("sys.argv[1]", "sys.argv[1].format(__import__('os').getpid())")
    started = time.monotonic()
    with worker("builtins:exec") as variables:
        assert subprocess.run([sys.executable, "-c", hand_over, orphan], env=os.environ | variables).returncode
    assert time.monotonic() - started < 40


def test_a_database_that_is_full_reads_as_a_full_disk():
    database = sqlite3.connect(":memory:")
    database.execute("PRAGMA max_page_count = 1")
    with pytest.raises(sqlite3.OperationalError) as caught:
        database.execute("CREATE TABLE runs (id)")
    assert describe(caught.value).startswith("The disk is full")


def interrupt(project, damage):
    with pytest.raises(KeyboardInterrupt), recovering(project):  # noqa: PT012
        for name, text in damage.items():
            write_text(project.root / name, text)
        raise KeyboardInterrupt


@pytest.mark.parametrize("damaged", ["", "schema: '2.0'\nstages:\n  ingest:\n    cm"])
def test_a_lock_file_that_was_cut_off_is_put_back(tmp_path, damaged):
    whole = "schema: '2.0'\nstages:\n  ingest:\n    cmd: trapline stage ingest\n"
    (tmp_path / "dvc.lock").write_text(whole)
    interrupt(Project(tmp_path), {"dvc.lock": damaged, "data.dvc": ""})
    with recovering(Project(tmp_path)):
        assert (tmp_path / "dvc.lock").read_text() == whole
        assert not (tmp_path / "data.dvc").exists()
    assert [path.read_text() for path in tmp_path.glob(".trapline/damaged/*")] == [damaged] * bool(damaged)


@pytest.mark.parametrize("text", ["schema: '2.0'\nstages: {}\n", "schema: '2.0'\n<<<<<<< HEAD\n"])
def test_a_whole_lock_file_and_a_merge_conflict_are_left_alone(tmp_path, text):
    interrupt(Project(tmp_path), {"dvc.lock": text})
    with recovering(Project(tmp_path)):
        assert (tmp_path / "dvc.lock").read_text() == text


def test_only_dvcs_live_hold_on_the_project_blocks_a_run(tmp_path):
    held = tmp_path / ".dvc/tmp/rwlock"
    write_text(held, json.dumps({"write": {"out": {"pid": os.getppid(), "cmd": "dvc repro"}}}))
    with pytest.raises(TraplineError, match="in use by DVC"), recovering(Project(tmp_path)):
        pass
    os.utime(held, (0, 0))  # Written before that process began, so its id was another's.
    for _ in ("stale", "cut off"):
        with recovering(Project(tmp_path)):
            assert not held.exists()
        held.touch()


@pytest.mark.parametrize("holder", ["DVC", "the stage ingest"])
def test_what_a_live_process_is_writing_is_no_leftover(tmp_path, monkeypatch, holder):
    """Nor is a download, which is resumed."""
    project, download = Project(tmp_path), f".images.tar.gz{PARTIAL}"
    halves = [f".dvc/cache/files/.{'x' * 22}.tmp", f"out/.catalog-new{PARTIAL}/half", f".{'0' * 32}{PARTIAL}"]
    interrupt(project, dict.fromkeys([*halves, download, ".dvc/tmp/lock"], ""))
    monkeypatch.setattr("dvc.lock.DEFAULT_TIMEOUT", 0)
    held = Lock(str(tmp_path / ".dvc/tmp/lock")) if holder == "DVC" else exclusive(project, "ingest", "")
    with held, pytest.raises(TraplineError, match=f"in use by {holder}"), recovering(project):
        pass
    assert all((tmp_path / name).exists() for name in halves)
    with recovering(project):
        assert [name for name in (*halves, download) if (tmp_path / name).exists()] == [download]


def test_a_mirror_that_is_half_brought_up_to_date_is_not_trained_on(tmp_path, sample, monkeypatch):
    survey, project = shutil.copytree(sample, tmp_path / "survey"), Project(tmp_path / "project")
    project.root.mkdir()
    mirror.plan_mirror(project.root, survey).apply()
    (survey / "new.txt").touch()
    with monkeypatch.context() as patch:
        patch.setattr(mirror, "_copy", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            mirror.plan_mirror(project.root, survey).apply()
    with pytest.raises(TraplineError, match=f"cut short. Finish it with `trapline run --data {survey}`"):
        Intake.plan(project, None, Params())
    Intake.plan(project, survey, Params()).mirror.apply()
    assert Intake.plan(project, None, Params()).is_real


def test_a_store_drops_what_a_killed_process_left_but_not_what_is_being_written(tmp_path):
    old, new = (tmp_path / "ab" / f".{digit * 32}{PARTIAL}" for digit in "01")
    for path in (old, new):
        write_text(path, "half")
    os.utime(old, (0, 0))
    Store(tmp_path, 10**9).trim()
    assert (old.exists(), new.exists()) == (False, True)


@pytest.mark.parametrize("refusals", [2, 99])
def test_a_file_that_windows_holds_open_is_waited_for_and_then_named(tmp_path, monkeypatch, refusals):
    path, replace, left = tmp_path / "cameras.csv", os.replace, iter(range(refusals))

    def held(source, target):
        if next(left, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied", str(source))
        replace(source, target)

    path.write_text("old")
    monkeypatch.setattr(os, "replace", held)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    try:
        write_text(path, "new")
    except PermissionError as error:
        assert describe(error).startswith(f"{path}: It is open in another program")  # noqa: PT017
    assert [each.read_text() for each in tmp_path.iterdir()] == ["new" if refusals == 2 else "old"]
