"""Training a finder on the boxes that there are."""

from pathlib import Path

import torch

from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.inference.detector import Detector
from trapline.inference.torch_runtime import TorchRuntime
from trapline.models.arm import Arm
from trapline.models.manifest import Manifest
from trapline.models.network import TrainingSet
from trapline.progress import say
from trapline.store import Store
from trapline.training.examples import training_examples
from trapline.training.learner import Checkpoint
from trapline.training.loop import fit


def learn(arm: Arm, lesson: Catalog, pictures: Pictures, store: Store, seed: int, key: str, scratch: Path) -> Detector:
    """`key` names all that the training depends on. An interrupted one goes on from its checkpoint."""
    say(f"Learning a box finder from {len(lesson.images):,} images")
    torch.manual_seed(seed)
    network = arm.build(len(lesson.classes))
    if arm.pretrained:
        network.load_pretrained(arm.pretrained)
    network.use_store(store)
    data = TrainingSet(training_examples(lesson, lesson.classes), pictures, seed, scratch=scratch)
    fit(network, data, Checkpoint(store, key), devices=1)
    manifest = Manifest(
        arm="finder", recipe={}, classes=lesson.classes, inputs=network.inputs, max_side=0, data_hash="", cameras=[]
    )
    return Detector(manifest, TorchRuntime(network, store))
