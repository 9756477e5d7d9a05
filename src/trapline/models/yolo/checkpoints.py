"""Published checkpoints: fetching them, and reading them without running their code."""

import pickle
from collections.abc import Iterator
from http.client import HTTPException
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from trapline.errors import TraplineError

ULTRALYTICS_RELEASE = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
NO_WEIGHTS = (
    "Name a file with --set train.pretrained=PATH, take an ImageNet backbone from Hugging Face with "
    "--set arms.NAME.backbone=resnet18.a1_in1k, or start from random with --set train.pretrained=false."
)
UNREADABLE = (pickle.UnpicklingError, SafetensorError, RuntimeError, ValueError, EOFError, KeyError, OSError)


def checkpoint_file(source: bool | str, release: str, name: str) -> Path:
    """The file that `source` names, `name` in the folder that it names, or the release's, which is downloaded once."""
    if isinstance(source, str):
        path = Path(source).expanduser()
        if name and path.is_dir() and not (path := path / name).is_file():
            raise TraplineError(f"{path} does not exist. Fetch {release}/{name} and save it there.")
        return path
    path = Path(torch.hub.get_dir()) / "checkpoints" / name
    if not path.is_file():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(f"{release}/{name}", str(path))
        except (OSError, HTTPException) as error:
            raise TraplineError(
                f"The weights {name} could not be downloaded ({error}). Check the connection, or fetch "
                f"{release}/{name} elsewhere. {NO_WEIGHTS}"
            ) from error
    return path


class _Inert:
    """Stands in for every class and function that a checkpoint names, so that loading it runs none of them."""

    def __init__(self, *_: Any) -> None: ...

    def __setstate__(self, state: Any) -> None:
        self.state = state if isinstance(state, dict) else {}


def read_tensors(path: Path) -> dict[str, Tensor]:
    """An Ultralytics checkpoint, which is a pickled network, or plain tensors by name."""
    if not path.is_file():
        raise TraplineError(f"{path} is not a file. Set 'pretrained' to true, false or a file of weights.")
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        with torch.serialization.safe_globals([(_Inert, name) for name in names]):
            saved = torch.load(path, map_location="cpu", weights_only=True)
    except UNREADABLE as error:
        raise TraplineError(
            f"{path} is damaged, or is not a .pt or .safetensors file of weights. Delete it and fetch it again."
        ) from error
    if isinstance(saved, dict):
        saved = saved.get("ema") or saved.get("model") or saved
    return dict(_tensors(saved, ""))


def _tensors(saved: Any, name: str) -> Iterator[tuple[str, Tensor]]:
    if isinstance(saved, Tensor):
        yield name[1:], saved
    elif isinstance(saved, dict):
        for key, value in saved.items():
            yield from _tensors(value, f"{name}.{key}")
    else:
        for part in ("_parameters", "_buffers", "_modules") if hasattr(saved, "state") else ():
            yield from _tensors(saved.state.get(part), name)
