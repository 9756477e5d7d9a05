"""Store a tiny project as this version writes it: `python -m tests.stored.make NAME`.

Do that when a release changes a format, and never replace an earlier one: each must open for ever.
"""

import contextlib
import sys
import tarfile
import tempfile
from pathlib import Path

import safetensors.torch
import timm
import torch

import trapline
from tests.conftest import small_params
from trapline.data.sample import write_sample
from trapline.files import digest, write_json

LEFT_OUT = (".trapline-predict", "project/.git/", "project/.dvc/tmp/", "project/.trapline/store/")
CARD = "survey/north-brook"


def write_backbone(name, path):
    """Random weights that repeat, so that the archive stays small."""
    torch.manual_seed(0)
    weights, pattern = timm.create_model(name, depth=1).state_dict(), 0.02 * torch.randn(1531)
    for key, value in weights.items():
        if value.ndim > 1:
            weights[key] = pattern[torch.arange(value.numel()) % len(pattern)].view_as(value)
    safetensors.torch.save_file(weights, path)


def write_project(top):
    write_sample(top / "survey", cameras=6)
    labels = top / "survey/annotations.json"
    labels.write_text(labels.read_text().replace("sample-", "north-"))
    for camera in (top / "survey").glob("sample-*"):
        camera.rename(camera.with_name(camera.name.replace("sample-", "north-")))
    arm = small_params().arms["dinov2"].model_dump(mode="json") | {"pretrained": "backbone.safetensors", "epochs": 4}
    brief = {"evaluate": {"resamples": 100}, "export": {"max_images": 6}, "audit": {"max_images": 2, "moved": 2}}
    write_json(top / "project/params.yaml", {"arms": {"dinov2": arm}, **brief})
    write_backbone(arm["backbone"], top / "project/backbone.safetensors")
    with contextlib.chdir(top / "project"):
        trapline.run("../survey")
        trapline.predict(top / CARD, top / "found.json")


def pack(top, archive):
    """Large files that are the same are stored once."""
    seen = {}
    with tarfile.open(archive, "w:xz", preset=9) as tar:
        for path in sorted(path for path in top.rglob("*") if path.is_file()):
            entry, content = tarfile.TarInfo(path.relative_to(top).as_posix()), path.read_bytes()
            if entry.name.startswith(LEFT_OUT):
                continue
            if len(content) > 10**6 and (first := seen.setdefault(digest(content), entry.name)) != entry.name:
                entry.type, entry.linkname = tarfile.LNKTYPE, first
            else:
                entry.size = len(content)
            with path.open("rb") as stream:
                tar.addfile(entry, stream)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_project(Path(folder))
        pack(Path(folder), Path(__file__).with_name(f"{sys.argv[1]}.tar.xz"))
