"""One project's life, through a built wheel and real DVC. The tests run in order, each where the last left off."""

import json
import os
import re
import shutil
import stat
import subprocess
import sys
import sysconfig
from pathlib import Path
from subprocess import PIPE, STDOUT

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from tests.conftest import ROOT, skip_unless, small_params
from tests.project.mishaps import TRIPWIRE, watched
from trapline.files import read_json
from trapline.models.pretrained import timm_weights
from trapline.stages.graph import STAGES

ARM = small_params().arms["dinov2"].model_copy(update={"pretrained": True})
SMALL = ["--set", f"arms.dinov2={ARM.model_dump_json()}"]


class Workstation:
    """trapline from its wheel, in an environment that borrows only the dependencies; no git identity."""

    def __init__(self, top):
        uv = shutil.which("uv", path=os.pathsep.join([str(ROOT / ".tools/uv/bin"), os.environ["PATH"]]))
        skip_unless(uv, "uv is needed to build the wheel")
        self.folder, self.bin, home = top / "me@uni project", top / "env" / "bin", top / "home"
        for folder in (self.folder, home):
            folder.mkdir()
        subprocess.run([uv, "build", "-q", "--wheel", "-o", top, ROOT], check=True)
        subprocess.run([uv, "venv", "-q", "-p", sys.executable, top / "env"], check=True)
        subprocess.run([uv, "pip", "install", "-q", "--no-deps", "-p", top / "env", *top.glob("*.whl")], check=True)
        self.site = next((top / "env").glob("lib/*/site-packages"))
        (self.site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
        self.env = {"HOME": str(home), "PATH": os.defpath, "GIT_CONFIG_NOSYSTEM": "1", "HF_HUB_CACHE": HF_HUB_CACHE}
        self.env |= {"DVC_NO_ANALYTICS": "1", "MPLCONFIGDIR": str(top), "OMP_NUM_THREADS": "1"}
        self.connections = top / "connections.txt"
        self.watched = watched(self.connections) | {"PYTHONPATH": str(TRIPWIRE)}
        timm_weights(ARM.backbone, True)

    def call(self, *command, code=0, activated=False, **env):
        env = self.env | env | ({"PATH": f"{self.bin}{os.pathsep}{os.defpath}"} if activated else {})
        done = subprocess.run(command, cwd=self.folder, env=env, stdout=PIPE, stderr=STDOUT, text=True)
        said = done.stdout
        assert done.returncode == code, said
        assert "Traceback" not in said, said
        return said

    def trapline(self, *arguments, code=0, **env):
        return self.call(self.bin / "trapline", *arguments, code=code, **env)

    def dvc(self, *arguments):
        return self.call(self.bin / "python", "-m", "dvc", *arguments, activated=True)

    def commit(self):
        self.call("git", "add", ".")
        self.call("git", "config", "user.name", "Tester")  # `dvc exp run` needs it too.
        self.call("git", "config", "user.email", "tester@example.org")
        self.call("git", "commit", "-m", "Run")

    def json(self, path):
        return read_json(self.folder / path)


def stages_run(said):
    return re.findall(r"Running stage '([^']+)'", said)


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    return Workstation(tmp_path_factory.mktemp("workstation"))


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """A read-only labelled folder with other cameras than the sample's."""
    from trapline.data.sample import SAMPLE_CAMERA_PREFIX, write_sample

    folder = tmp_path_factory.mktemp("drive") / "survey"
    write_sample(folder, seed=1)
    for labels in folder.glob("*.json"):
        labels.write_text(re.sub(f'("location": ?"){SAMPLE_CAMERA_PREFIX}', r"\1ridge", labels.read_text()))
    for path in [folder, *folder.rglob("*")]:
        path.chmod(stat.S_IRUSR | stat.S_IXUSR)
    return folder


def test_with_no_data_every_stage_runs_on_the_sample_and_says_so(user):
    said = user.trapline("run", *SMALL, **user.watched)
    assert re.match(r"From scratch this takes about \d+ min and [\d.]+ GB", said)
    assert "generated sample" in said
    assert [name.split("@")[0] for name in stages_run(said)] == list(STAGES)
    assert user.json("out/promotion/promotion.json")["verdict"] == "promoted"
    assert (user.folder / "out/report/index.html").is_file()
    assert (user.folder / "out/arms/dinov2/export/fp32/frame.onnx").is_file()
    assert user.json("out/metrics.json")["dinov2"]["trans_test"]["map50"] > 0.5


def test_with_its_weights_cached_it_opened_no_connection_beyond_this_machine(user):
    """Nothing told it to stay offline. The local ones, each stage's to the worker, show that they were watched."""
    kinds = [line.split()[0] for line in user.connections.read_text().splitlines()]
    assert set(kinds) == {"local"}
    assert len(kinds) >= len(STAGES)
    announce = "import sys; sys.audit('socket.getaddrinfo', 'example.invalid', 443, 0, 0, 0)"
    assert subprocess.run([sys.executable, "-c", announce], env=user.watched, capture_output=True).returncode == 1
    assert user.connections.read_text().endswith("outside 'example.invalid'\n")


def test_it_made_no_git_commit(user):
    assert user.call("git", "rev-list", "--all") == ""


def test_a_second_run_and_a_plain_repro_rerun_nothing(user):
    assert stages_run(user.trapline("run") + user.dvc("repro")) == []
    assert "up to date" in user.dvc("status")


def test_the_champion_predicts_in_a_fresh_process(user, sample):
    image = next(sample.rglob("*.jpg"))
    user.trapline("predict", image.parent, "--out", user.folder.parent / "found.json")
    assert any(each["detections"] for each in read_json(user.folder.parent / "found.json")["images"])


def test_git_gets_only_small_files_and_dvc_push_works(user):
    user.dvc("remote", "add", "-d", "shelf", user.folder.parent / "remote")
    user.commit()
    assert max((user.folder / name).stat().st_size for name in user.call("git", "ls-files").splitlines()) < 500_000
    assert re.search(r"\d+ files pushed", user.dvc("push"))


def test_another_arm_runs_alone_and_the_same_seed_gives_the_same_metrics(user):
    said = user.trapline("run", "--set", SMALL[1].replace("arms.dinov2", "arms.twin"), "--set", "active=[dinov2,twin]")
    assert [name for name in stages_run(said) if "@" in name] == [
        f"{s.name}@twin" for s in STAGES.values() if s.per_arm
    ]
    metrics = user.json("out/metrics.json")
    assert metrics["twin"] == metrics["dinov2"]
    assert "twin.trans_test.map50" in user.dvc("metrics", "diff")


def test_an_experiment_on_one_arm_reruns_only_that_arm(user):
    said = user.dvc("exp", "run", "-S", "arms.twin.epochs=1", "train")
    assert stages_run(said) == ["train@twin"]
    user.call("git", "checkout", "HEAD", "--", ".")


def test_a_change_to_traplines_code_reruns_the_stages_that_use_it(user):
    with (user.site / "trapline/stages/report.py").open("a") as source:
        source.write("# A later release.\n")
    said = user.trapline("run")
    assert stages_run(said)[-1] == "report"
    assert not [name for name in stages_run(said) if "@" in name]


def test_real_data_replaces_the_sample_and_its_champion_and_quick_never_promotes(user, survey):
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in survey.rglob("*") if path.is_file()}
    user.trapline("run", "--data", survey, "--quick")
    assert [path.name for path in (user.folder / "data").iterdir() if path.is_dir()] == ["survey"]
    assert user.json("out/promotion/promotion.json")["verdict"] == "skipped"
    assert "champion" in user.trapline("predict", survey, "--out", user.folder.parent / "none.json", code=2)
    assert "no version to promote" in user.trapline("promote", code=2)
    assert "max_images: null" in (user.folder / "params.yaml").read_text()
    assert "split" in json.loads(user.dvc("status", "--json"))
    assert before == {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in survey.rglob("*") if path.is_file()
    }


def test_plain_dvc_does_not_go_on_with_a_killed_quick_run(user):
    lock = user.folder / "trapline.lock"
    lock.write_text(lock.read_text().replace("quick: false", "quick: true"))
    assert "--quick run was cut short" in user.trapline("stage", "train", "--arm", "dinov2", code=2)
    assert "quick: false" in lock.read_text()


def test_weights_that_will_not_download_give_one_message(user, tmp_path):
    said = user.trapline("run", code=2, HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1")
    (message,) = [line for line in said.splitlines() if line.startswith(("trapline:", "ERROR"))]
    assert "could not be downloaded" in message
    assert "train.pretrained=PATH" in message


def test_a_clone_gets_its_data_from_the_remote_and_never_the_sample(user):
    user.commit()
    user.dvc("push", "data.dvc")
    original, user.folder = user.folder, Path(f"{user.folder} clone")
    subprocess.run(["git", "clone", "-q", original, user.folder], check=True)
    user.trapline("run", "--prepare")
    assert [path.name for path in (user.folder / "data").iterdir() if path.is_dir()] == ["survey"]
