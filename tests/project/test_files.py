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
    assert Params.load(tmp_path / "params.yaml") == Params()
    assert read_yaml(tmp_path / "params.yaml")["arms"].keys() == Params().arms.keys()


def changed(path, settings):
    file = ParamsFile(path)
    file.set(settings)
    file.save()
    return read_yaml(path)


def test_an_arm_has_one_line_until_it_is_activated_and_keeps_its_edits(tmp_path):
    path, line = tmp_path / "params.yaml", "  yolov8s-wiou: {family: yolov8, box_loss: wiou-v3}\n"
    assert changed(path, {})["arms"]["dinov2"] == Params().as_dict()["arms"]["dinov2"]
    assert line in path.read_text()
    path.write_text(path.read_text().replace(line, line.replace("}", ", epochs: 7}  # For the thesis")))
    spelt = changed(path, {"active": "yolov8s-wiou"})["arms"]["yolov8s-wiou"]
    assert spelt == Params().as_dict()["arms"]["yolov8s-wiou"] | {"epochs": 7}
    assert "# For the thesis" in path.read_text()


def test_an_arm_that_dvc_trained_from_its_one_line_keeps_it(tmp_path):
    Project(tmp_path).path("model", "yolov8s").mkdir(parents=True)
    assert changed(tmp_path / "params.yaml", {"active": "yolov8s"})["arms"]["yolov8s"] == {"family": "yolov8"}


def test_a_value_comes_from_a_file(tmp_path):
    (tmp_path / "names.yaml").write_text("狸: raccoon dog\n", encoding="utf-8")
    assert parse_settings([f"ingest.rename=@{tmp_path / 'names.yaml'}"]) == {"ingest.rename": {"狸": "raccoon dog"}}


def test_a_teacher_is_activated_before_its_pupil(tmp_path):
    settings = {"active": ["yolov8s", "yolov8n"], "arms.yolov8n.teacher": "dinov2", "arms.*.epochs": 3}
    values = changed(tmp_path / "params.yaml", settings)
    assert values["active"] == ["yolov8s", "dinov2", "yolov8n"]
    assert values["arms"]["dinov2"]["epochs"] == 3


def test_settings_are_written_and_the_users_comments_stay(tmp_path):
    path = tmp_path / "params.yaml"
    path.write_text("# Our spring survey\nseed: 7  # lucky\n")
    file = ParamsFile(path)
    file.set({"active": ["yolov8n", "dinov2"]})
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
