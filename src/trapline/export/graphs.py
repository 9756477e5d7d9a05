"""Writing a network's graphs as ONNX."""

import warnings
from pathlib import Path

import onnx
import torch

from trapline.models.network import Network

OPSET = 16
"""Opset 17 brings LayerNormalization as one operator, which TensorRT 8.5 lacks."""
_OUTPUTS = {"frame": ["boxes", "scores"], "crop": ["box", "present", "species", "unknown"]}


def write_graphs(network: Network, folder: Path, quick: bool = False) -> list[Path]:
    """One file for each graph, with its decoding. Each takes one picture as float32 from 0 to 255, 1 × H × W × 3."""
    inputs, paths = network.inputs, []
    network = network.cpu().eval()
    for name, graph in (network.quick_graphs() if quick else network.graphs()).items():
        size = (inputs.crops.size,) * 2 if inputs.crops and name == "crop" else inputs.frame_hw
        path = folder / f"{name}.onnx"
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            # The tracing exporter, because the newer one starts at opset 18.
            torch.onnx.export(
                graph.eval(),
                (torch.zeros(1, *size, 3),),
                path,
                input_names=["pixels"],
                output_names=_OUTPUTS[name],
                opset_version=OPSET,
                dynamo=False,
            )
        onnx.checker.check_model(path)
        paths.append(path)
    return paths
