"""Published weights, from Hugging Face or a local file."""

import logging
from contextlib import suppress
from pathlib import Path

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError

from trapline.errors import TraplineError

_FILE = "model.safetensors"


def timm_weights(backbone: str, source: bool | str) -> Path:
    import timm

    config = timm.get_pretrained_cfg(backbone)
    repository = config.hf_hub_id if config else None
    if not (repository or isinstance(source, str)):
        raise TraplineError(f"timm publishes no weights for '{backbone}'. Choose another backbone.")
    return hub_weights(repository or "", source, "train.pretrained")


def hub_weights(repository: str, source: bool | str, setting: str) -> Path:
    """The file that `source` names, or else the hub's. A file downloaded before is used with no connection."""
    if isinstance(source, str):
        path = Path(source).expanduser()
        path = _in_folder(path, repository) if path.is_dir() else path
        if not path.is_file():
            raise TraplineError(f"{path} does not exist. Set '{setting.split('.')[-1]}' to a file of weights.")
        return path
    with suppress(LocalEntryNotFoundError):
        return Path(hf_hub_download(repository, _FILE, local_files_only=True))
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(hf_hub_download(repository, _FILE))
    except Exception as error:  # The hub's client raises its own errors and its HTTP library's.
        raise TraplineError(
            f"The weights {repository} could not be downloaded ({type(error).__name__}). Check the connection, "
            f"or fetch {_address(repository)} elsewhere and run with "
            f"--set {setting}=PATH."
        ) from error


def _in_folder(folder: Path, repository: str) -> Path:
    """A folder can hold the weights of several models, each under its name, or be one model's own."""
    name = repository.rpartition("/")[2]
    by_name = folder / f"{name}.safetensors"
    for path in (folder / name / _FILE, by_name, folder / _FILE):
        if path.is_file():
            return path
    if not repository:
        raise TraplineError(f"{folder / _FILE} does not exist. Name a file of weights.")
    raise TraplineError(f"{by_name} does not exist. Fetch {_address(repository)} and save it under that name.")


def _address(repository: str) -> str:
    return f"https://huggingface.co/{repository}/resolve/main/{_FILE}"
