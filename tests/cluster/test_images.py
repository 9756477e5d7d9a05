"""The Dockerfiles, as far as they can be tested without a Docker engine."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.servers import ROOT, program

NEEDS_AN_IMAGE = ("pip install --no-cache-dir uv", "apt-get", "useradd")


def stages(dockerfile):
    """Each stage's instructions, after those of the stage that it starts from."""
    text = re.sub(r"(?m)^#.*\n", "", (ROOT / dockerfile).read_text()).replace("\\\n", "")
    found = {}
    for instruction, _, rest in (line.partition(" ") for line in text.splitlines() if line):
        if instruction == "FROM":
            base, _, name = rest.split()
            steps = found[name] = list(found.get(base, ()))
        else:
            steps.append((instruction, rest))
    return found


def replay(dockerfile, names, root):
    """Run the stages' COPY and RUN steps under `root`, with only what `.dockerignore` lets through."""
    sent = re.findall(r"(?m)^!(.+)", (ROOT / ".dockerignore").read_text())
    env = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "PYTHONPATH")}
    env |= {"UV_PYTHON": os.path.realpath(sys.executable)}
    env["PATH"] = os.pathsep.join([os.path.dirname(program("uv")), env["PATH"]])  # noqa: PTH120
    folder = root / "src"
    folder.mkdir()
    for instruction, step in dict.fromkeys(step for name in names for step in stages(dockerfile)[name]):
        step = re.sub(r"(?<=[ =])/(opt|src)\b", rf"{root}/\1", step)
        if instruction == "ENV" and step.startswith("UV_"):
            env |= dict(pair.split("=") for pair in step.split())
        elif instruction == "COPY" and not step.startswith("--from"):
            *sources, target = step.split()
            (folder / target).mkdir(parents=True, exist_ok=True)
            for source in sources:
                assert source.split("/")[0] in sent
                if (ROOT / source).is_dir():
                    shutil.copytree(ROOT / source, folder / target, dirs_exist_ok=True)
                else:
                    shutil.copy(ROOT / source, folder / target)
        elif instruction == "RUN" and not step.startswith(NEEDS_AN_IMAGE):
            step = re.sub("uv (sync|pip install)", r"\g<0> --no-compile-bytecode", step)  # Minutes, for nothing.
            subprocess.run(["bash", "-o", "pipefail", "-c", step], cwd=folder, env=env, check=True)
    shutil.rmtree(folder)
    return root / "opt" / "venv"


def output(*command, cwd):
    return subprocess.run(command, cwd=cwd, env={}, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize("dockerfile", ["components/Dockerfile", "mlflow/Dockerfile"])
def test_the_dockerfile_passes_its_linter(dockerfile):
    result = subprocess.run([program("hadolint"), ROOT / dockerfile], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(("folder", "target"), [("components", "cpu"), ("components", "cuda"), ("mlflow", "server")])
def test_no_image_runs_as_root(folder, target):
    assert dict(stages(f"{folder}/Dockerfile")[target])["USER"] == "10001"


def test_the_task_images_install_steps_give_a_wheel_that_holds_the_pipeline(tmp_path):
    venv = replay("components/Dockerfile", ["wheel", "cuda-packages"], tmp_path)
    check = """
import importlib.util, kfp.dsl.executor_main, torchvision, trapline.cluster.tasks
from trapline.cluster import Job
assert Job("https://example.org/survey", "trapline:1").pipeline_spec()["pipeline_spec"]["root"]
assert not importlib.util.find_spec("pytest") and not importlib.util.find_spec("pip")
print(trapline.__file__)
"""
    assert output(venv / "bin" / "python", "-B", "-c", check, cwd=tmp_path).startswith(str(venv))
    assert "CRON" in output(venv / "bin" / "trapline", "cluster", "schedule", "--help", cwd=tmp_path)
    shutil.rmtree(venv)


def test_the_server_images_install_steps_give_what_its_scripts_need(tmp_path):
    venv = replay("mlflow/Dockerfile", ["locked", "server"], tmp_path)
    check = """
import importlib.util as u, psycopg, runpy
runpy.run_path("opt/mlflow/prepare.py")
print([bool(u.find_spec(name)) for name in ("mlflow", "flask_wtf", "uvicorn", "torch")])
"""
    assert output(venv / "bin" / "python", "-B", "-c", check, cwd=tmp_path) == "[True, True, True, False]\n"
    assert os.access(tmp_path / "opt" / "mlflow" / "serve.sh", os.X_OK)
    shutil.rmtree(venv)
