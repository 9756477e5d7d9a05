"""Projects and model folders as earlier releases stored them; and the README's commands, typed into one."""

import re
import shlex
import subprocess
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import trapline
from tests.conftest import ROOT
from tests.stored.make import CARD
from trapline.cli import build_parser
from trapline.data.megadetector import read_results
from trapline.files import read_json
from trapline.project.params_file import ParamsFile

README = (ROOT / "README.md").read_text(encoding="utf-8")
LINES = "".join(re.findall(r"```sh\n(.*?)```", README, re.DOTALL)).splitlines()
TYPED = [shlex.split(line, comments=True)[1:] for line in LINES if line.startswith("trapline ")]


@pytest.fixture(scope="module", params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def top(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("model", [None, "models:/trapline@champion", "out/arms/dinov2/model"])
def test_its_champion_registry_and_model_folder_find_what_they_did(top, model, tmp_path, monkeypatch):
    monkeypatch.chdir(top / "project")
    trapline.predict(top / CARD, tmp_path / "found.json", model)
    then, now = (read_results(folder / "found.json")[0].query("box == 0") for folder in (top, tmp_path))
    assert len(then)
    pd.testing.assert_frame_equal(*(each.groupby("file").first() for each in (now, then)), atol=0.02)


def test_the_readmes_first_commands_carry_it_on_with_its_cameras_and_its_registry(top):
    project = top / "project"
    cameras, before = (project / "cameras.csv").read_text(), read_json(project / "out/metrics.json")
    settings = ParamsFile(project / "params.yaml")
    settings.set({"train.epochs": 3})
    settings.save()
    places = {"path/to/survey": "../survey", "path/to/card": f"../{CARD}"}
    assert [command[0] for command in TYPED[:2]] == ["run", "predict"]
    for command in TYPED[:2]:
        typed = [sys.executable, "-m", "trapline", *(places.get(word, word) for word in command)]
        done = subprocess.run(typed, cwd=project, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert (project / "cameras.csv").read_text() == cameras
    assert read_json(project / "out/metrics.json")["dinov2"].keys() == before["dinov2"].keys()
    promotion = read_json(project / "out/promotion/promotion.json")
    assert (promotion["previous"], promotion["version"]) == ("1", "2")
    assert any(image["detections"] for image in read_json(project / "card.json")["images"])


@pytest.mark.parametrize("command", TYPED, ids=" ".join)
def test_each_command_in_the_readme_is_understood(command):
    assert build_parser(command[0]).parse_args(command).main
