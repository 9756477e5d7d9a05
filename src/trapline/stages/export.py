"""The export stage."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from onnx.checker import ValidationError
from torch.onnx import OnnxExporterError

from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.data.privacy import read_people
from trapline.errors import TraplineError, is_full_disk
from trapline.export.graphs import write_graphs
from trapline.export.params import ExportParams
from trapline.export.precisions import export_lower_precisions
from trapline.export.references import store_references
from trapline.export.verification import Reference, reference_images, verify
from trapline.files import write_json
from trapline.inference.detector import Detector
from trapline.inference.engines import build_engine, can_run_engines
from trapline.inference.torch_runtime import TorchRuntime
from trapline.models.families import parse_arm
from trapline.models.folder import load_network
from trapline.models.manifest import MANIFEST, Manifest
from trapline.progress import say


def export(params: ExportParams, seed: int, catalog: Path, splits: Path, located: Path, model: Path, out: Path) -> None:
    """Write the model as ONNX in each precision, run each beside the original, and record whether they agree."""
    manifest, folder = Manifest.load(model), out / "fp32"
    if objection := parse_arm(manifest.recipe).export_objection():
        write_json(out / "export.json", {"status": "unsupported", "reasons": [objection], "precisions": {}})
        return
    network, images, pictures = load_network(model, manifest), Catalog.load(splits), Pictures(catalog)
    original = Detector(manifest, TorchRuntime(network))
    reference = Reference.of(original, reference_images(images, params.max_images, seed), pictures)
    folder.mkdir()
    precisions: dict[str, Any] = {}
    try:
        write_graphs(network, folder)
        manifest.model_copy(update={"runtime": "onnx"}).save(folder)
        outcome = precisions["fp32"] = verify(folder, reference, params)
    except (OnnxExporterError, ValidationError, TraplineError) as error:
        if is_full_disk(error):  # It says nothing of the model, and DVC would keep the verdict.
            raise
        status = "unsupported" if isinstance(error, OnnxExporterError) else "failed"
        outcome = {"status": status, "reasons": [str(error)]}
    if outcome["status"] == "passed":
        precisions |= export_lower_precisions(network, folder, images, pictures, params, seed)
        passed = {name: out / name for name, result in precisions.items() if result["status"] == "passed"}
        for name, count in store_references(passed, reference, images, read_people(located)).items():
            precisions[name]["references"] = count
            if can_run_engines():
                precisions[name]["engine"] = _engine_result(passed[name])
    else:
        (folder / MANIFEST).unlink(missing_ok=True)  # The graphs stay, to be looked into, but nothing will run them.
    write_json(
        out / "export.json", {"status": outcome["status"], "reasons": outcome["reasons"], "precisions": precisions}
    )


def _engine_result(folder: Path) -> dict[str, Any]:
    """An export whose engine fails here still ships: it runs on a CPU, and another TensorRT may build it."""
    try:
        return {"status": "passed", "reasons": [], **asdict(build_engine(folder)[0])}
    except TraplineError as error:
        say(str(error))
        return {"status": "failed", "reasons": [str(error)]}
