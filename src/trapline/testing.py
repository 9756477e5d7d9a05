"""What every family must do, through the contract alone. For pytest, inside trapline and outside it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
import torch

from trapline.audit.heat import Heat, grad_cam
from trapline.data.catalog import Catalog
from trapline.data.params import IngestParams
from trapline.data.pictures import Pictures
from trapline.data.reading import ingest_data
from trapline.data.sample import write_sample
from trapline.evaluation.scores import average_precision
from trapline.export.graphs import write_graphs
from trapline.export.tensorrt_rules import tensorrt_objections
from trapline.inference.catalogued import detect_images
from trapline.inference.detector import Detector
from trapline.inference.torch_runtime import TorchRuntime
from trapline.models.families import SHIPPED_ARMS, parse_arm
from trapline.models.folder import save_model
from trapline.models.manifest import Manifest
from trapline.models.network import Network, TrainingSet
from trapline.training.examples import training_examples
from trapline.training.loop import fit


class FamilyTests:
    """A family's test file subclasses this, with an arm and what its shrunk recipe needs to learn a few images."""

    arm: str
    changes: dict[str, Any]

    @pytest.fixture(scope="class")
    @classmethod
    def labelled(cls, tmp_path_factory: pytest.TempPathFactory) -> tuple[Catalog, Pictures]:
        data, out = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("catalog")
        write_sample(data / "survey", cameras=1)
        catalog = ingest_data(data, IngestParams(), out)
        return catalog, Pictures(out)

    @pytest.fixture(scope="class")
    @classmethod
    def few(cls, labelled: tuple[Catalog, Pictures]) -> Catalog:
        train = labelled[0].fully_labelled()
        return train.where(train.images["file"].isin(train.boxes.groupby("label").head(3)["file"]))

    @pytest.fixture(scope="class")
    @classmethod
    def pictures(cls, labelled: tuple[Catalog, Pictures]) -> Pictures:
        return labelled[1]

    @pytest.fixture(scope="class")
    @classmethod
    def detector(cls, few: Catalog, pictures: Pictures) -> Detector:
        arm = parse_arm(SHIPPED_ARMS[cls.arm].shrunk().model_dump() | cls.changes)
        torch.manual_seed(0)
        network = arm.build(len(few.classes))
        fit(network, TrainingSet(training_examples(few, few.classes), pictures, seed=0))
        manifest = Manifest(
            arm=cls.arm,
            recipe=arm.model_dump(mode="json"),
            classes=few.classes,
            inputs=network.inputs,
            max_side=1024,
            data_hash="",
            cameras=[],
        )
        return Detector(manifest, TorchRuntime(network))

    @pytest.fixture(scope="class")
    @classmethod
    def network(cls, detector: Detector) -> Network:
        assert isinstance(detector.runtime, TorchRuntime)
        return detector.runtime.network

    def test_learns_a_few_images(self, detector: Detector, few: Catalog, pictures: Pictures) -> None:
        map50 = average_precision(few, detect_images(detector, pictures, few.images, "")).map50
        assert (map50 or 0) >= 0.9, f"mAP50 is {map50} on the images that it was trained on"

    def test_saves_and_loads_to_the_same_detections(
        self, detector: Detector, network: Network, few: Catalog, pictures: Pictures, tmp_path: Path
    ) -> None:
        save_model(network, detector.manifest, tmp_path)
        before, after = (detect_images(each, pictures, few.images, "") for each in (detector, Detector.load(tmp_path)))
        assert len(before)
        pd.testing.assert_frame_equal(after, before, check_exact=True)

    def test_exports_to_the_same_numbers_in_graphs_that_tensorrt_takes_or_says_why_not(
        self, detector: Detector, network: Network, few: Catalog, pictures: Pictures, tmp_path: Path
    ) -> None:
        if objection := parse_arm(detector.manifest.recipe).export_objection():
            assert SHIPPED_ARMS[self.arm].export_objection() == objection, "only the shrunk recipe has no export"
            return
        paths = write_graphs(network, tmp_path)
        detector.manifest.model_copy(update={"runtime": "onnx"}).save(tmp_path)
        objections = [objection for path in paths for objection in tensorrt_objections(path)]
        assert not objections, objections
        exported = Detector.load(tmp_path)
        for file in few.images["file"]:
            (original,), (copy,) = (each.detect([pictures.read(file)]) for each in (detector, exported))
            np.testing.assert_allclose(copy.xyxy_norm[0], original.xyxy_norm[0], atol=2e-3)
            np.testing.assert_allclose(copy.confidence[0], original.confidence[0], atol=5e-3)
            np.testing.assert_allclose(copy.probabilities[0], original.probabilities[0], atol=5e-3)

    def test_gives_a_heat_map(self, detector: Detector, network: Network, few: Catalog, pictures: Pictures) -> None:
        def best_heat(picture: np.ndarray) -> Heat | None:
            return grad_cam(network, picture, detector.detect([picture])[0].take(np.arange(1)))[0]

        maps = (best_heat(pictures.read(file)) for file in few.images["file"])
        assert any(heat and np.ptp(heat.values) > 0 for heat in maps), f"{network.audit_layer} explains no detection"
