"""From an arm and labelled images to a fitted network."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.files import digest
from trapline.models.arm import Arm
from trapline.models.folder import load_network
from trapline.models.manifest import Manifest, camera_hash
from trapline.models.network import TrainingSet
from trapline.store import Store
from trapline.training.examples import training_examples
from trapline.training.learner import Checkpoint, EpochListener, Validation
from trapline.training.loop import fit
from trapline.training.validation import Validator


@dataclass(frozen=True)
class Recipe:
    """All that a training needs but its labels."""

    arm_name: str
    arm: Arm
    pictures: Pictures
    max_side: int
    seed: int
    store: Store
    code: str
    """A hash of the code that trains. A checkpoint of other code is not resumed."""
    devices: int | None = None
    scratch: Path | None = None
    teacher: Path | None = None
    """The model folder of the arm's teacher."""

    def train(
        self,
        originals: Catalog,
        copies: Catalog | None,
        truth: Catalog,
        choose_epoch: bool = False,
        on_epoch: EpochListener | None = None,
    ) -> tuple[Validator, list[dict[str, Any]]]:
        """The network, not yet calibrated, ready to be run on `truth`; and its history."""
        arm, classes = self.arm, originals.classes
        examples = training_examples(originals, classes)
        examples += training_examples(copies, classes, augmented=True) if copies else []
        torch.manual_seed(self.seed)
        network = arm.build(len(classes))
        if arm.pretrained:
            network.load_pretrained(arm.pretrained)
        network.use_store(self.store)
        manifest = Manifest(
            arm=self.arm_name,
            recipe=arm.model_dump(mode="json"),
            classes=classes,
            inputs=network.inputs,
            max_side=self.max_side,
            data_hash=originals.content_hash(),
            cameras=sorted(map(camera_hash, originals.images["camera_id"].unique())),
        )
        validator = Validator(network, manifest, truth, self.pictures)
        teacher, taught_by = None, None
        if self.teacher:
            teacher = load_network(self.teacher, its_manifest := Manifest.load(self.teacher))
            teacher.use_store(self.store)
            taught_by = its_manifest.weights_hash
        contents = copies and copies.content_hash(), truth.content_hash(), taught_by
        history = fit(
            network,
            TrainingSet(examples, self.pictures, self.seed, self.scratch, teacher),
            Checkpoint(self.store, digest(manifest.model_dump(), contents, self.seed, self.devices, self.code)),
            Validation(validator.score, arm.validate_every) if choose_epoch and arm.validate_every else None,
            self.devices,
            on_epoch,
        )
        return validator, history
