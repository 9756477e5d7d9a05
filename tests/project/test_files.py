"""The files that make a folder a project."""

import importlib
import inspect
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from trapline.files import atomic_folder
from trapline.project.dvc_file import render_dvc_file
from trapline.project.layout import Project
from trapline.project.params_file import ParamsFile, parse_settings
from trapline.project.scaffold import create_missing_files
from trapline.stages.graph import STAGES
from trapline.stages.params import Params, read_yaml


def test_the_checkouts_own_files_are_what_a_new_project_gets(tmp_path):
    """`python -m tests.project.refresh` rewrites them."""
    assert (ROOT / "dvc.yaml").read_text() == render_dvc_file(source="src/trapline")
    assert (ROOT / "params.yaml").read_text() == ParamsFile(tmp_path / "params.yaml").text()


def test_a_new_params_file_holds_the_defaults(tmp_path):
    ParamsFile(tmp_path / "params.yaml").save()
    assert read_yaml(tmp_path / "params.yaml") == Params().as_dict()


def test_settings_are_written_and_the_users_comments_stay(tmp_path):
    path = tmp_path / "params.yaml"
    path.write_text("# Our spring survey\nseed: 7  # lucky\n")
    file = ParamsFile(path)
    file.activate(["yolov8n", "dinov2"])
    file.set(parse_settings(["arms.*.batch_size=4", "train.epochs=3", "train.pretrained=false"]))
    file.save()
    params = Params.load(path)
    assert path.read_text().startswith("# Our spring survey\nseed: 7  # lucky\n")
    assert params.active == ["yolov8n", "dinov2"]
    assert {(arm.batch_size, arm.epochs, arm.pretrained) for arm in map(params.arm, params.active)} == {(4, 3, False)}
    assert params.arms["yolov8s"] == Params().arms["yolov8s"]


def test_the_users_files_are_kept_and_ignore_lists_only_grow(tmp_path):
    own = {"dvc.yaml": "# trapline stage, edited", "cameras.csv": "mine", ".gitignore": "secrets.txt"}
    for name, text in own.items():
        (tmp_path / name).write_text(text)
    for _ in range(2):
        create_missing_files(Project(tmp_path))
    ignored = (tmp_path / ".gitignore").read_text().splitlines()
    assert (ignored[0], ignored.count("/data")) == ("secrets.txt", 1)
    assert [(tmp_path / name).read_text() for name in ("dvc.yaml", "cameras.csv")] == list(own.values())[:2]


def test_a_failed_stage_leaves_the_last_output_whole(tmp_path):
    def write(text, fail):
        with atomic_folder(tmp_path / "out") as partial:
            (partial / text).touch()
            if fail:
                raise OSError

    write("first", fail=False)
    with pytest.raises(OSError):  # noqa: PT011
        write("second", fail=True)
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "first"]


@pytest.mark.parametrize("stage", STAGES.values(), ids=STAGES)
def test_a_stage_takes_every_input_that_the_graph_gives_it(stage):
    function = getattr(importlib.import_module(f"trapline.stages.{stage.name}"), stage.name)
    assert {*stage.inputs, "out"} <= set(inspect.signature(function).parameters)


def test_help_imports_no_library():
    code = "import sys, trapline.cli as c; c.build_parser(None).format_help(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pydantic", "pandas", "torch", "dvc", "mlflow"} & set(loaded)
