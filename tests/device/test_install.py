"""The device's install: the wheel with --no-deps, and `device-requirements.txt`."""

import subprocess
import sys
from importlib import metadata
from importlib.resources import files

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.conftest import ROOT
from tests.device.exports import FOX, write_bundle
from tests.prediction.cards import photo, species, video
from tests.servers import program

REQUIREMENTS = files("trapline") / "device-requirements.txt"
HEAVY = {"torch", "dvc", "mlflow", "kfp", "ultralytics-opencv-headless", "lightning"}

_ONLY = """
import sys
allowed = set(sys.argv.pop(1).split()) | sys.stdlib_module_names | {"trapline"}
class Absent:
    def find_spec(self, name, path=None, target=None):
        if "." not in name and name not in allowed and not name.startswith("_sysconfig"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
sys.meta_path.insert(0, Absent())
import trapline.prediction.watching, trapline.inference.integer_layers
from trapline.cli import main
print([main(command.split()) for command in sys.argv[1:]])
"""


def installed_with(lines):
    """These distributions and all that they need here."""
    names, waiting = set(), list(lines)
    while waiting:
        wanted = Requirement(waiting.pop())
        name = canonicalize_name(wanted.name)
        if name not in names and (not wanted.marker or wanted.marker.evaluate({"extra": ""})):
            names.add(name)
            waiting += metadata.requires(name) or []
    return names


def test_it_resolves_to_wheels_for_jetpack_6():
    command = [program("uv"), "pip", "compile", str(REQUIREMENTS), "--quiet", "--no-header", "--no-annotate"]
    command += ["--python-version=3.10", "--python-platform=aarch64-manylinux_2_35", "--only-binary=:all:"]
    done = subprocess.run([*command, f"--python={sys.executable}"], cwd=ROOT.anchor, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    names = {line.partition("==")[0] for line in done.stdout.splitlines()}
    assert "onnxruntime" in names
    assert not names & {*HEAVY, "openvino"}


def test_predict_imports_nothing_outside_it_and_the_rest_say_what_they_lack(tmp_path):
    names = installed_with(line for line in REQUIREMENTS.read_text().splitlines() if not line.startswith("#"))
    assert not names & HEAVY
    owners = metadata.packages_distributions()
    modules = [module for module in owners if names & set(map(canonicalize_name, owners[module]))]
    photo(tmp_path / "card" / "a.jpg", FOX, seconds=0)
    video(tmp_path / "card" / "b.mp4", [FOX] * 11)
    (tmp_path / "places.csv").write_text("camera,latitude,longitude,utc_offset\ncard,46.5,8.0,+01:00\n")
    write_bundle(tmp_path / "export")
    everything = "--events e.csv --preview p.html --sort-into s --review 1 --camtrap-dp dp --deployments places.csv"
    commands = [f"predict card --model export --out r.json {everything}", "engine export", "run"]
    command = [sys.executable, "-c", _ONLY, " ".join(modules), *commands]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.endswith("[0, 2, 2]\n"), done.stderr
    assert species(tmp_path / "r.json") == {"a.jpg": ["fox"], "b.mp4": ["fox"] * 3}
    assert "pip install tensorrt" in done.stderr
    assert "install without --no-deps" in done.stderr
