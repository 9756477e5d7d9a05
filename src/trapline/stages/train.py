"""The train stage."""

from dataclasses import replace
from pathlib import Path

from trapline.data.catalog import VAL_SPLITS, Catalog
from trapline.data.params import IngestParams, SplitParams
from trapline.data.pictures import Pictures
from trapline.evaluation.choice import judged
from trapline.files import write_json
from trapline.inference.detector import Detector
from trapline.models.arm import Arm
from trapline.models.folder import save_model
from trapline.progress import say
from trapline.stages.graph import code_hash
from trapline.store import Store
from trapline.training.calibration import calibrate, calibrated
from trapline.training.folds import deal_cameras, out_of_fold
from trapline.training.held_out import save_held_out
from trapline.training.learner import EpochListener
from trapline.training.params import TrainParams
from trapline.training.recipe import Recipe
from trapline.training.teaching import labelled_by, refuse_stale_teacher


def train(
    arm_name: str,
    arm: Arm,
    params: TrainParams,
    ingest: IngestParams,
    split: SplitParams,
    seed: int,
    catalog: Path,
    splits: Path,
    located: Path,
    augmented: Path,
    store: Store,
    out: Path,
    on_epoch: EpochListener | None = None,
    teacher: Path | None = None,
) -> None:
    """Fit an arm to the train split and its augmented copies, and calibrate it on cameras that it never saw."""
    if objection := arm.export_objection():
        say(f"{arm_name} will have no ONNX export: {objection}")
    everything, copies, pictures = Catalog.load(splits), Catalog.load(augmented), Pictures(catalog, augmented)
    originals, val = Catalog.load(located).fully_labelled(), everything.in_splits(*VAL_SPLITS)
    crossed = judged(everything.in_splits("train", *VAL_SPLITS))
    # A teacher has seen every train camera, so no fold of its student would be new to it.
    groups = deal_cameras(crossed, split.folds) if split.folds and not teacher else []

    recipe = Recipe(arm_name, arm, pictures, ingest.max_side, seed, store, code_hash("train"), params.devices, out)
    lessons = originals
    if teacher:
        refuse_stale_teacher(teacher, originals)
        recipe = replace(recipe, teacher=teacher)
        lessons = Catalog.concat(originals, labelled_by(Detector.load(teacher, store), everything, pictures, seed))
    fitted, history = recipe.train(lessons, copies, judged(val), choose_epoch=True, on_epoch=on_epoch)
    manifest = fitted.manifest.model_copy(update={"data_hash": everything.data_hash()})
    if groups:
        boxed = Catalog.concat(originals, val.fully_labelled())
        found = out_of_fold(recipe, groups, boxed, copies, everything.in_splits("train", *VAL_SPLITS))
        manifest = calibrate(manifest, crossed, found, out_of_fold=True)
        calibrated(found, manifest).to_parquet(out / "folds.parquet", index=False)
        write_json(out / "folds.json", {"folds": groups})
    else:
        manifest = calibrate(manifest, fitted.truth, fitted.detections())
    save_model(fitted.network, manifest, out)
    given = set(originals.images["file"].tolist())  # A teacher's labels are not audited.
    held_out = {file: species for file, species in fitted.network.held_out_species().items() if file in given}
    save_held_out(held_out, originals, manifest.classes, out)
    write_json(out / "history.json", history)
