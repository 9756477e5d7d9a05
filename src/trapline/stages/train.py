"""The train stage."""

from pathlib import Path

import torch

from trapline.data.catalog import VAL_SPLITS, Catalog
from trapline.data.params import IngestParams
from trapline.data.pictures import Pictures
from trapline.evaluation.choice import judged
from trapline.files import digest, write_json
from trapline.models.arm import Arm
from trapline.models.folder import save_model
from trapline.models.manifest import Manifest, camera_hash
from trapline.models.network import TrainingSet
from trapline.stages.graph import code_hash
from trapline.store import Store
from trapline.training.calibration import calibrate
from trapline.training.examples import training_examples
from trapline.training.held_out import save_held_out
from trapline.training.learner import Checkpoint, EpochListener, Validation
from trapline.training.loop import fit
from trapline.training.params import TrainParams
from trapline.training.validation import Validator


def train(
    arm_name: str,
    arm: Arm,
    params: TrainParams,
    ingest: IngestParams,
    seed: int,
    catalog: Path,
    splits: Path,
    augmented: Path,
    store: Store,
    out: Path,
    on_epoch: EpochListener | None = None,
    located: Path | None = None,
) -> None:
    """Fit an arm to the train split and its augmented copies, and calibrate it on the val splits."""
    everything, copies, pictures = Catalog.load(splits), Catalog.load(augmented), Pictures(catalog, augmented)
    originals = Catalog.load(located or splits).in_splits("train").fully_labelled()
    classes = originals.classes
    examples = training_examples(originals, classes) + training_examples(copies, classes, augmented=True)

    torch.manual_seed(seed)
    network = arm.build(len(classes))
    if arm.pretrained:
        network.load_pretrained(arm.pretrained)
    network.use_store(store)
    manifest = Manifest(
        arm=arm_name,
        recipe=arm.model_dump(mode="json"),
        classes=classes,
        inputs=network.inputs,
        max_side=ingest.max_side,
        data_hash=everything.data_hash(),
        cameras=sorted(map(camera_hash, originals.images["camera_id"].unique())),
    )
    validator = Validator(network, manifest, judged(everything.in_splits(*VAL_SPLITS)), pictures)
    contents = everything.content_hash(), originals.content_hash(), copies.content_hash()
    history = fit(
        network,
        TrainingSet(examples, pictures, seed, scratch=out),
        Checkpoint(store, digest(manifest.model_dump(), contents, seed, params.devices, code_hash("train"))),
        Validation(validator.score, arm.validate_every) if arm.validate_every else None,
        params.devices,
        on_epoch,
    )
    save_model(network, calibrate(manifest, validator.truth, validator.detections()), out)
    save_held_out(network.held_out_species(), originals, classes, out)
    write_json(out / "history.json", history)
