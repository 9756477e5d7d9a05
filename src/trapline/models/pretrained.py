"""Published weights for a timm backbone."""

import logging
from contextlib import suppress
from pathlib import Path

import timm
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError

from trapline.errors import TraplineError

_FILE = "model.safetensors"


def timm_weights(backbone: str, source: bool | str) -> Path:
    """The file that `source` names, or else the hub's. A file downloaded before is used with no connection."""
    if isinstance(source, str):
        path = Path(source).expanduser()
        path = path / _FILE if path.is_dir() else path
        if not path.is_file():
            raise TraplineError(f"{path} does not exist. Set 'pretrained' to true, false or a file of weights.")
        return path
    config = timm.get_pretrained_cfg(backbone)
    if config is None or not config.hf_hub_id:
        raise TraplineError(f"timm publishes no weights for '{backbone}'. Choose another backbone.")
    with suppress(LocalEntryNotFoundError):
        return Path(hf_hub_download(config.hf_hub_id, _FILE, local_files_only=True))
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(hf_hub_download(config.hf_hub_id, _FILE))
    except Exception as error:  # The hub's client raises its own errors and its HTTP library's.
        raise TraplineError(
            f"The weights {config.hf_hub_id} could not be downloaded ({type(error).__name__}). Check the connection, "
            f"or fetch https://huggingface.co/{config.hf_hub_id}/resolve/main/{_FILE} elsewhere and run with "
            "--set train.pretrained=PATH."
        ) from error
