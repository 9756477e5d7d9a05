"""Exports of the model that finds coloured patches, in each precision and with references."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.prediction.cards import BLUE, CLASSES, GREEN, MIDDLE, RED, scene, write_model
from trapline.data.decoding import encode_jpeg
from trapline.inference.detector import Detector
from trapline.inference.references import detect_each, write_references
from trapline.models.manifest import Manifest

FOX = scene((RED, MIDDLE))


def change_manifest(folder, **changes):
    Manifest.load(folder).model_copy(update=changes).save(folder)


def write_export(folder, precision="fp32", weights="c0104125", classes=CLASSES):
    write_model(folder, classes)
    change_manifest(folder, precision=precision, weights_hash=weights)
    model = onnx.load(folder / "frame.onnx")
    if precision == "int8":
        onnx.save(_with_votes(model, np.uint8), folder / "frame.cpu.onnx")
    if precision != "fp32":
        onnx.save(_with_votes(model, np.int8 if precision == "int8" else np.float16), folder / "frame.onnx")
    pictures = FOX, scene((GREEN, (0.5, 0.1, 0.9, 0.5)), (BLUE, (0.1, 0.6, 0.3, 0.9)))
    jpegs = {str(number): encode_jpeg(picture) for number, picture in enumerate(pictures)}
    write_references(folder, jpegs, detect_each(Detector.load(folder), jpegs), 0.25)
    return folder


def write_bundle(folder, **details):
    for precision in ("fp32", "fp16", "int8"):
        write_export(folder / precision, precision, **details)
    return folder


def _with_votes(model, dtype):
    """Its weights stored in another type."""
    model = onnx.load_from_string(model.SerializeToString())
    del model.graph.initializer[:]
    for name, value in (("stored", np.eye(3, dtype=dtype)), ("step", np.float32(0.0036))):
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    model.graph.node.insert(0, helper.make_node("Mul", ["cast", "step"], ["votes"]))
    model.graph.node.insert(0, helper.make_node("Cast", ["stored"], ["cast"], to=onnx.TensorProto.FLOAT))
    return model
