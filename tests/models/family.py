"""What every family must do, through the contract alone."""

import numpy as np
import pytest
import torch

from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.data.preprocessing import letterbox
from trapline.evaluation.scores import average_precision
from trapline.export.graphs import write_graphs
from trapline.export.tensorrt_rules import tensorrt_objections
from trapline.inference.catalogued import detect_images
from trapline.inference.detector import Detector
from trapline.inference.torch_runtime import TorchRuntime
from trapline.models.families import SHIPPED_ARMS
from trapline.models.folder import save_model
from trapline.models.manifest import Manifest
from trapline.models.network import TrainingSet
from trapline.training.examples import training_examples
from trapline.training.loop import fit


class FamilyTests:
    """A family's test file subclasses this, with an arm and what its shrunk recipe needs to learn a few images."""

    arm: str
    changes: dict

    @pytest.fixture(scope="class")
    def few(self, prepared):
        train = Catalog.load(prepared.path("splits")).in_splits("train").fully_labelled()
        return train.where(train.images["file"].isin(train.boxes.groupby("label").head(3)["file"]))

    @pytest.fixture(scope="class")
    def pictures(self, prepared):
        return Pictures(prepared.path("catalog"))

    @pytest.fixture(scope="class")
    def detector(self, few, pictures):
        shrunk = SHIPPED_ARMS[self.arm].shrunk()
        arm = type(shrunk).model_validate(shrunk.model_dump() | self.changes)
        torch.manual_seed(0)
        network = arm.build(len(few.classes))
        fit(network, TrainingSet(training_examples(few, few.classes), pictures, seed=0))
        manifest = Manifest(
            arm=self.arm,
            recipe=arm.model_dump(mode="json"),
            classes=few.classes,
            inputs=network.inputs,
            max_side=1024,
            data_hash="",
            cameras=[],
        )
        return Detector(manifest, TorchRuntime(network))

    def test_learns_a_few_images(self, detector, few, pictures):
        assert average_precision(few, detect_images(detector, pictures, few.images, "")).map50 >= 0.9

    def test_saves_and_loads_to_the_same_detections(self, detector, few, pictures, tmp_path):
        save_model(detector.runtime.network, detector.manifest, tmp_path)
        before, after = (detect_images(each, pictures, few.images, "") for each in (detector, Detector.load(tmp_path)))
        assert len(before)
        assert before.equals(after)

    def test_exports_to_the_same_numbers_in_graphs_that_tensorrt_takes(self, detector, few, pictures, tmp_path):
        paths = write_graphs(detector.runtime.network, tmp_path)
        detector.manifest.model_copy(update={"runtime": "onnx"}).save(tmp_path)
        assert [objection for path in paths for objection in tensorrt_objections(path)] == []
        exported = Detector.load(tmp_path)
        for file in few.images["file"]:
            (original,), (copy,) = (each.detect([pictures.read(file)]) for each in (detector, exported))
            np.testing.assert_allclose(copy.xyxy_norm[0], original.xyxy_norm[0], atol=2e-3)
            np.testing.assert_allclose(copy.confidence[0], original.confidence[0], atol=5e-3)
            np.testing.assert_allclose(copy.probabilities[0], original.probabilities[0], atol=5e-3)

    def test_a_detection_has_a_gradient_at_its_audit_layer(self, detector, few, pictures):
        network, picture = detector.runtime.network, pictures.read(few.images["file"][0])
        candidate, maps = int(detector.detect([picture])[0].candidate[0]), []
        layer = network.get_submodule(network.audit_layer_for(candidate))
        with layer.register_forward_hook(lambda _layer, _inputs, output: maps.append(output)):
            pixels = torch.from_numpy(letterbox(picture, network.inputs.frame_hw).pixels[None]).float()
            _, scores = network.graphs()["frame"](pixels.to(detector.runtime.device).requires_grad_())
        (gradient,) = torch.autograd.grad(scores[0, candidate].sum(), maps[0])
        assert gradient.ndim == 4
        assert gradient.abs().sum() > 0
