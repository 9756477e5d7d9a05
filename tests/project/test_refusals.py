"""`trapline run` refuses before it writes, with one message."""

import shutil
from collections import namedtuple
from pathlib import Path

import pytest
from filelock import FileLock

from trapline.cli import main


def contents(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture
def refused(folder, capsys):
    def run(*arguments):
        before = contents(folder.parent)
        assert main(["run", *map(str, arguments)]) == 2
        assert contents(folder.parent) == before
        (message,) = capsys.readouterr().err.splitlines()
        return message

    return run


def test_in_a_home_folder(folder, refused, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: folder)
    assert "home folder" in refused()


@pytest.mark.parametrize("within", [".", "below"])
def test_inside_the_data(folder, refused, sample, monkeypatch, within):
    shutil.copytree(sample, folder, dirs_exist_ok=True)
    (folder / within).mkdir(exist_ok=True)
    monkeypatch.chdir(folder / within)
    assert "inside" in refused("--data", folder)


@pytest.mark.parametrize("name", ["data/notes.txt", "out/results.csv", "dvc.yaml", "data.dvc"])
def test_beside_files_that_are_not_traplines(folder, refused, name):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text("stages: {}")
    assert f"{Path(name).parts[0]} is not trapline's" in refused()


def test_what_will_not_fit_on_the_disk(refused, sample, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: namedtuple("Usage", "free")(1e8))
    assert "has 0.1 GB free, and the run needs" in refused("--data", sample)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--set train.epoch=3", "Did you mean 'train.epochs'?"),
        ("--set trian.epochs=3", "Did you mean 'train'?"),
        ("--set arms.dinov2.bachsize=3", "Did you mean 'arms.dinov2.batch_size'?"),
        ("--set train.epochs=many", "'train.epochs' can't be 'many'"),
        ("--set arms.dinov2.validate_every=1", "can't be 1"),
        ("--set train.epochs", "KEY=VALUE"),
        ("--set ingest.rename=@gone.yaml", "gone.yaml: the file can't be read"),
        ("--set seed.x=1", "'seed' has no parts"),
        ("--set active=3", "'active' can't be 3"),
        ("--set arms.dinov2.family=vgg", "no model family 'vgg'"),
        ("--arm yolo9000", "no arm 'yolo9000'. Choose from: dinov2"),
        ("--arm dinov2;ls", "can't be 'dinov2;ls'"),
        ("--data nowhere", "nowhere"),
    ],
)
def test_a_mistake_in_the_command(refused, arguments, message):
    assert message in refused(*arguments.split())


@pytest.mark.parametrize(
    ("text", "message"),
    [("split:\n  trans_vall: 0.2", "'split.trans_val'?"), ("a: [", "not valid YAML"), ("- 1", "can't be")],
)
def test_a_mistake_in_params_yaml(folder, refused, text, message):
    (folder / "params.yaml").write_text(text)
    said = refused()
    assert "params.yaml" in said
    assert message in said


def test_the_sample_in_a_project_of_real_data(folder, refused):
    (folder / "params.yaml").write_text("register: {project: spring}")
    assert "the sample must not take its place" in refused()


def test_broken_json(folder, refused, sample):
    survey = shutil.copytree(sample, folder.parent / "survey")
    labels = next(survey.rglob("*.json"))
    labels.write_bytes(labels.read_bytes()[:500])
    assert f"{labels.name} is not valid JSON" in refused("--data", survey)


def test_a_second_run_in_the_same_folder(folder, capsys):
    with FileLock(folder / ".trapline" / "locks" / "run.lock"):
        assert main(["run"]) == 2
    assert "in use by another trapline run" in capsys.readouterr().err
    assert [path.name for path in folder.iterdir()] == [".trapline"]
