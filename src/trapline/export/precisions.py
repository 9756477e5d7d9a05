"""From an accepted FP32 export to FP16 and INT8 ones. One that the gate refuses is deleted."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx

from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.errors import TraplineError, is_full_disk
from trapline.export.calibration import calibration_images, graph_inputs, input_ranges
from trapline.export.graphs import write_graphs
from trapline.export.int8 import Ranges, quantised
from trapline.export.layers import layers_made_from, shorten_names
from trapline.export.nudging import NudgedPictures, with_nudged_copies
from trapline.export.params import ExportParams
from trapline.export.sensitivity import blocks_by_harm
from trapline.export.verification import Reference, reference_images, verify
from trapline.inference.detector import Detector
from trapline.inference.exported import CPU_FORM, graph_files
from trapline.models.manifest import Manifest
from trapline.models.network import Network
from trapline.progress import say

FLOAT_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2)
"""Of the layers, tried in turn. With more in float, INT8 would gain little."""


def export_lower_precisions(
    network: Network, fp32: Path, catalog: Catalog, pictures: Pictures, params: ExportParams, seed: int
) -> dict[str, dict[str, Any]]:
    """Each one's result. A point of mAP takes many images to measure, so the faster FP32 export is their original."""
    results: dict[str, dict[str, Any]] = {}
    wanted = network.precisions if params.precisions is None else params.precisions
    if not (lower := [precision for precision in ("fp16", "int8") if precision in wanted]):
        return results
    original = Detector.load(fp32)
    truth = reference_images(catalog, params.max_scored_images, seed)
    if network.inputs.crops:
        truth, pictures = with_nudged_copies(truth, params.max_scored_images), NudgedPictures(pictures)
    reference = Reference.of(original, truth, pictures)
    for precision in lower:
        try:
            if precision == "fp16":
                result = _export_fp16(fp32, reference, params)
            else:
                files = calibration_images(catalog, params.calibration_images, seed)["file"]
                inputs = graph_inputs(original, (pictures.read(file, original.manifest.max_side) for file in files))
                result = _export_int8(network, fp32, inputs, reference, params)
        except Exception as error:  # The errors of ONNX, its exporter and the two runtimes have no other base.
            if is_full_disk(error):
                raise
            reason = str(error) if isinstance(error, TraplineError) else f"{type(error).__name__}: {error}"
            result = {"status": "failed", "reasons": [reason]}
        if result["status"] != "passed":
            shutil.rmtree(fp32.with_name(precision), ignore_errors=True)
            say(f"{precision.upper()} is not shipped. {'. '.join(result['reasons'])}")
        results[precision] = result
    return results


def _export_fp16(fp32: Path, reference: Reference, params: ExportParams) -> dict[str, Any]:
    from trapline.export.fp16 import halved

    folder = _start(fp32, "fp16")
    for path in graph_files(fp32).values():
        onnx.save(halved(onnx.load(path)), folder / path.name)
    return verify(folder, reference, params)


def _export_int8(
    network: Network, fp32: Path, inputs: Mapping[str, list[np.ndarray]], reference: Reference, params: ExportParams
) -> dict[str, Any]:
    """All that the family allows in INT8; if that fails, with more and more of the most sensitive layers in float."""
    with TemporaryDirectory(dir=fp32.parent) as scratch:
        models = {path.stem: onnx.load(path) for path in write_graphs(network, Path(scratch), quick=True)}
    spared = [value.detach().numpy() for module in network.unrounded() for value in module.parameters()]
    unrounded = {graph: layers_made_from(model.graph, spared) for graph, model in models.items()}
    ranges = {
        graph: {
            layer: ends for layer, ends in input_ranges(model, inputs[graph]).items() if layer not in unrounded[graph]
        }
        for graph, model in models.items()
    }

    def choices() -> Iterator[dict[str, list[str]]]:
        yield {graph: [] for graph in models}
        say("INT8 loses too much. Trying it with its most sensitive layers in float.")
        blocks = {graph: blocks_by_harm(model, ranges[graph], inputs[graph]) for graph, model in models.items()}
        for share in FLOAT_SHARES:
            yield {
                graph: [layer for block in ranked[: round(share * len(ranked))] for layer in block]
                for graph, ranked in blocks.items()
            }

    for keep_float in choices():
        folder = write_int8(fp32, models, ranges, keep_float)
        result = verify(folder, reference, params)
        if result["status"] == "passed":
            break
    floats = [f"{graph}: {layer}" for graph, layers in keep_float.items() for layer in unrounded[graph] + layers]
    return result | {"float_layers": floats, "calibration_images": len(inputs["frame"])}


def write_int8(
    fp32: Path,
    models: Mapping[str, onnx.ModelProto],
    ranges: Mapping[str, Ranges],
    keep_float: Mapping[str, Collection[str]],
) -> Path:
    folder = _start(fp32, "int8")
    for graph, model in models.items():
        for ending, for_cpu in ((".onnx", False), (CPU_FORM, True)):
            form = quantised(model, ranges[graph], keep_float.get(graph, ()), for_cpu)
            if for_cpu:
                shorten_names(form.graph)
            onnx.save(form, folder / f"{graph}{ending}")
    return folder


def _start(fp32: Path, precision: str) -> Path:
    folder = fp32.with_name(precision)
    Manifest.load(fp32).model_copy(update={"precision": precision}).save(folder)
    return folder
