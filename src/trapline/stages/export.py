"""The export stage."""

from pathlib import Path

from onnx.checker import ValidationError
from torch.onnx import OnnxExporterError

from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.errors import TraplineError
from trapline.export.graphs import write_graphs
from trapline.export.params import ExportParams
from trapline.export.verification import Reference, reference_images, verify
from trapline.files import write_json
from trapline.inference.catalogued import detect_images
from trapline.inference.detector import Detector
from trapline.inference.torch_runtime import TorchRuntime
from trapline.models.folder import load_network
from trapline.models.manifest import Manifest


def export(params: ExportParams, seed: int, catalog: Path, splits: Path, model: Path, out: Path) -> None:
    """Write the model as ONNX, run it beside the original, and record whether they agree."""
    manifest, folder = Manifest.load(model), out / "fp32"
    network = load_network(model, manifest)
    truth, pictures = reference_images(Catalog.load(splits), params.max_images, seed), Pictures(catalog)
    original = detect_images(Detector(manifest, TorchRuntime(network)), pictures, truth.images, "Running the original")
    folder.mkdir()
    try:
        write_graphs(network, folder)
        manifest.model_copy(update={"runtime": "onnx"}).save(folder)
        fp32 = verify(folder, Reference(truth, pictures, original, manifest.threshold), params)
        record = {"status": fp32["status"], "reasons": fp32["reasons"], "precisions": {"fp32": fp32}}
    except (OnnxExporterError, ValidationError, TraplineError) as error:
        status = "unsupported" if isinstance(error, OnnxExporterError) else "failed"
        record = {"status": status, "reasons": [str(error)], "precisions": {}}
    write_json(out / "export.json", record)
