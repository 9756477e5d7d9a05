"""Saving and loading a network's weights, with no pickle."""

from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError

from trapline.errors import TraplineError
from trapline.files import digest
from trapline.models.families import parse_arm
from trapline.models.manifest import WEIGHTS, Manifest
from trapline.models.network import Network


def save_model(network: Network, manifest: Manifest, folder: Path) -> None:
    tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in network.state_dict().items()}
    weights = safetensors.torch.save(tensors)
    (folder / WEIGHTS).write_bytes(weights)
    parameters = sum(parameter.numel() for parameter in network.parameters())
    described = {"parameters": parameters, "stages": network.stages(), "facts": manifest.facts | network.facts()}
    manifest.model_copy(update={"weights_hash": digest(weights), **described}).save(folder)


def load_network(folder: Path, manifest: Manifest) -> Network:
    network = parse_arm(manifest.recipe).build(len(manifest.classes))
    try:
        network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise TraplineError(f"{folder / WEIGHTS} is missing, damaged or another model's. Copy it again.") from error
    return network.eval()
