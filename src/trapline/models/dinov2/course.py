"""The order in which the parts of a `dinov2` network are trained."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from scipy.special import softmax

from trapline.data.preprocessing import letterbox
from trapline.models.dinov2.graphs import FrameGraph
from trapline.models.dinov2.lesson import HeadLesson
from trapline.models.dinov2.network import Dinov2Network
from trapline.models.dinov2.pasting import Paster
from trapline.models.dinov2.species import fit_species, held_out_logits
from trapline.models.dinov2.views import BACKGROUND, FeatureFile, Target, loosened_crops, predicted_crops
from trapline.models.network import Lesson, TrainingSet
from trapline.progress import progress


def course(network: Dinov2Network, data: TrainingSet) -> Iterator[Lesson]:
    with TemporaryDirectory(dir=data.scratch) as scratch:
        frames, crops = (FeatureFile(Path(scratch) / name) for name in ("frames", "crops"))
        frames.fill(network.backbone, "frame", _frames(network, data))
        paster = Paster(frames, network.backbone.grids["frame"])
        yield HeadLesson("frames", network.frame_head, frames, network.arm, paster)
        crops.fill(network.backbone, "crop", _crops(network, data, frames))
        frames.path.unlink()
        yield HeadLesson("crops", network.crop_head, crops, network.arm)
        _learn_species(network, crops)


def _frames(network: Dinov2Network, data: TrainingSet) -> Iterator[tuple[np.ndarray, Target]]:
    for example in progress(data.examples, "Features of frames"):
        view = letterbox(data.pictures.read(example.file), network.arm.frame_hw)
        yield view.pixels, Target(example, view.from_picture(example.xyxy_norm))


def _crops(network: Dinov2Network, data: TrainingSet, frames: FeatureFile) -> Iterator[tuple[np.ndarray, Target]]:
    graph = FrameGraph(network.backbone, network.frame_head)
    for index, example in enumerate(progress(data.examples, "Features of crops")):
        picture = data.pictures.read(example.file)
        yield from loosened_crops(picture, example, network.crops, network.arm.crops_per_box, data.seed)
        if not example.augmented:
            with torch.no_grad():
                boxes, scores = (part[0].cpu().numpy() for part in graph.from_features(_read(network, frames, index)))
            candidates = letterbox(picture, network.arm.frame_hw).to_picture(boxes)
            yield from predicted_crops(picture, example, candidates[np.argsort(-scores[:, 0])], network.crops)


@torch.no_grad()
def _learn_species(network: Dinov2Network, crops: FeatureFile) -> None:
    graph = network.crop_graph()
    outputs = network.species.out_features
    rows = progress(range(len(crops.targets)), "Learning the species", unit="crop")
    descriptions = np.concatenate([graph.describe(_read(network, crops, row))[2].cpu().numpy() for row in rows])
    labels = np.array([outputs - 1 if t.box == BACKGROUND else t.example.class_ids[t.box] for t in crops.targets])
    weights, biases = fit_species(descriptions, labels, outputs)
    network.species.load_state_dict({"weight": torch.from_numpy(weights), "bias": torch.from_numpy(biases)})

    own = np.array([not (t.predicted or t.example.augmented) for t in crops.targets])
    targets = [target for target, keep in zip(crops.targets, own, strict=True) if keep]
    files = np.array([target.example.file for target in targets])
    sequences = np.array([target.example.sequence for target in targets])
    cameras = np.array([target.example.camera for target in targets])
    network.likeness.fit(descriptions[own], labels[own], cameras, network.arm.unknown_share)
    logits = held_out_logits(descriptions[own], labels[own], sequences, outputs - 1)
    by_file = defaultdict(list)
    for file, chances in zip(files, softmax(logits, axis=1), strict=True):
        by_file[str(file)].append(chances)
    shape = -1, network.arm.crops_per_box, outputs - 1
    network.held_out = {file: np.reshape(chances, shape).mean(axis=1) for file, chances in by_file.items()}


def _read(network: Dinov2Network, features: FeatureFile, index: int) -> torch.Tensor:
    return features.read(index)[None].to(network.species.weight)
