"""docs/new-detector.md, followed with the page's own code. Each step is a new process, as each DVC stage is."""

import os
import re
import shutil
import subprocess
import sys

import pytest
import tomllib

from tests.conftest import ROOT
from trapline.errors import TraplineError
from trapline.files import read_json
from trapline.inference.detector import Detector
from trapline.models.manifest import Inputs, Manifest
from trapline.project.scaffold import create_missing_files
from trapline.stages.graph import code_hash

PRINT_HASHES = "from trapline.stages.graph import code_hash; print(code_hash('train'), code_hash('ingest'))"


@pytest.fixture
def package(tmp_path):
    """The page's files, and the record that `pip install -e` would make of them."""
    page, folder = (ROOT / "docs" / "new-detector.md").read_text(encoding="utf-8"), tmp_path / "package"
    for name, text in re.findall(r"```(?:python|toml)\n# (\S+)\n(.*?)```", page, re.S):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    (record := folder / "src" / f"{project['name']}-{project['version']}.dist-info").mkdir()
    (record / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    ((group, entries),) = project["entry-points"].items()
    (record / "entry_points.txt").write_text(f"[{group}]\n" + "\n".join(map(" = ".join, entries.items())))
    return folder


def python(package, *arguments, cwd=None, status=0):
    environment = os.environ | {"PYTHONPATH": str(package / "src")}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=cwd or package, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_the_pages_detector_passes_the_shared_tests(package):
    assert "4 passed" in python(package, "-m", "pytest", "-q", "--basetemp", "scratch")


def test_it_trains_as_a_stage_and_predicts(package, prepared, sample, tmp_path):
    project = type(prepared)(tmp_path / "project")
    for name in ("catalog", "splits", "located", "augmented"):
        shutil.copytree(prepared.path(name), project.path(name))
    project.params_file.write_text("{active: [grid], train: {epochs: 2}}")
    create_missing_files(project)
    python(package, "-m", "trapline", "stage", "train", "--arm", "grid", cwd=project.root)
    model, card = project.path("model", "grid"), sample / "sample-fen"
    python(package, "-m", "trapline", "predict", card, "--out", "results.json", "--model", model, cwd=project.root)
    images = read_json(project.root / "results.json")["images"]
    assert len(images) == 11
    assert any(image["detections"] for image in images)
    with pytest.raises(TraplineError, match=r"no model family 'grid'\. Install the package"):
        Detector.load(model)


def test_a_change_to_its_code_trains_again_and_ingests_nothing(package):
    before = python(package, "-c", PRINT_HASHES).split()
    network = package / "src" / "griddet" / "network.py"
    network.write_bytes(network.read_bytes().replace(b"0.01", b"0.02"))
    after = python(package, "-c", PRINT_HASHES).split()
    assert (after[0] != before[0], after[1] != before[1]) == (True, False)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('{"grid":', '{"dinov2":', "there is an arm 'dinov2' already"),
        ('["grid"] = "grid"', '["rcnn"] = "rcnn"', "another class has the family 'rcnn'"),
        ("from typing", "from no_such_module", "No module named 'no_such_module'"),
    ],
)
def test_a_faulty_package_gets_one_message_and_stops_nothing_else(package, old, new, cause):
    arm = package / "src" / "griddet" / "arm.py"
    arm.write_text(arm.read_text().replace(old, new))
    *hashes, said = python(package, "-c", PRINT_HASHES).splitlines()
    assert cause in said
    assert "uninstall griddet" in said
    assert hashes == [f"{code_hash('train')} {code_hash('ingest')}"]


@pytest.mark.parametrize("family", ["planted", "planted:Arm", "planted.Arm"])
def test_a_model_folder_cannot_have_code_imported(family, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    about = {"arm": "x", "classes": ["fox"], "max_side": 64, "data_hash": "", "cameras": []}
    Manifest(recipe={"family": family}, inputs=Inputs(frame_hw=(32, 32), nms_iou=0.5), **about).save(tmp_path)
    with pytest.raises(TraplineError, match="no model family"):
        Detector.load(tmp_path)
    assert "planted" not in sys.modules
