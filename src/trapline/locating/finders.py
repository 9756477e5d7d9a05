"""The sources of boxes. Each imports torch only if it has a picture to search that the store doesn't know."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from trapline.data.catalog import Catalog
from trapline.data.megadetector import read_results
from trapline.data.pictures import Pictures
from trapline.errors import TraplineError
from trapline.evaluation.entrants import same_files
from trapline.files import digest
from trapline.locating import plan
from trapline.locating.choosing import Bars
from trapline.locating.params import LocateParams
from trapline.locating.remembering import Loaded, Remembered
from trapline.models.manifest import Manifest
from trapline.progress import say
from trapline.registry.resolve import resolve_model
from trapline.store import Store

DETR = "facebook/detr-resnet-50"
_DETR_SIDE = 640
_DETR_BARS = Bars(sure=0.97, best=0.6, doubt=0.7)
_MODEL_BARS = Bars(sure=0.6, best=0.3, doubt=0.45)
_RESULTS_BARS = Bars(sure=0.5, best=0.1, doubt=0.2)
"""MegaDetector's own tools count a box from 0.2."""


@dataclass(frozen=True)
class Finder:
    name: str
    bars: Bars
    search: Callable[[list[str]], tuple[pd.DataFrame, list[str]]]
    """From files to the detections table, and the files that it did look at."""


@dataclass(frozen=True)
class Finders:
    params: LocateParams
    pictures: Pictures
    store: Store
    seed: int
    code: str
    """The hash of the code that trains and runs trapline's own models."""
    scratch: Path

    def named(self, source: str, files: list[str]) -> Finder:
        """`files` is every image of the project: a name in a results file must fit only one of them."""
        path = self.params.source_path
        if path and not path.exists():
            raise TraplineError(f"{path} does not exist. Set locate.source to a results file, a model folder or null.")
        if path and path.is_file():
            return _results(path, files)
        folder, name = resolve_model(source, Path.cwd())
        manifest = Manifest.load(folder)

        def load() -> Loaded:
            from trapline.inference.detector import Detector

            return Detector.load(folder, self.store).detect, manifest.labels

        key = digest(manifest.model_dump(mode="json"), self.code)
        return self._finder(Remembered(name, key, manifest.max_side, load), _MODEL_BARS)

    def detr(self) -> Finder:
        from trapline.models.pretrained import hub_weights

        weights = hub_weights(DETR, self.params.detr_weights or True, "locate.detr_weights")

        def load() -> Loaded:
            from trapline.locating.detr import COCO_IDS, Detr

            return Detr(weights).detect, list(COCO_IDS)

        model = Remembered("DETR", digest(weights.read_bytes()), _DETR_SIDE, load)
        return self._finder(model, _DETR_BARS)

    def learnt(self, lesson: Catalog) -> Finder:
        """A detector trained on the boxes of `lesson`."""
        arm = plan.LEARNER.model_copy(update={"pretrained": self.params.dinov2_weights or plan.LEARNER.pretrained})
        key = digest(arm.model_dump(mode="json"), lesson.content_hash(), self.seed, self.code)

        def load() -> Loaded:
            from trapline.inference.detector import Detector
            from trapline.inference.torch_runtime import TorchRuntime
            from trapline.training.recipe import Recipe

            say(f"Learning a box finder from {len(lesson.images):,} images")
            side = int(lesson.images[["width", "height"]].max(axis=None))
            recipe = Recipe("finder", arm, self.pictures, side, self.seed, self.store, self.code, 1, self.scratch)
            fitted, _ = recipe.train(lesson, None, truth=lesson.in_splits())
            return Detector(fitted.manifest, TorchRuntime(fitted.network, self.store)).detect, fitted.manifest.labels

        return self._finder(Remembered("a learnt finder", key, None, load), _MODEL_BARS)

    def _finder(self, model: Remembered, bars: Bars) -> Finder:
        return Finder(model.name, bars, lambda files: (model.search(files, self.pictures, self.store), files))


def _results(path: Path, ours: list[str]) -> Finder:
    detections, listed = read_results(path)
    names = same_files(listed["file"].tolist(), ours)
    if not names:
        theirs = f"'{listed['file'].iloc[0]}'" if len(listed) else "no files"
        raise TraplineError(
            f"{path} shares no image with the data: it lists {theirs}, and the data has '{ours[0]}'. "
            "Run the detector on the folder that you gave to --data."
        )
    read = set(listed.loc[listed["failure"].isna(), "file"].map(names))
    detections = detections.assign(file=detections["file"].map(names).astype("str")).dropna(subset="file")
    return Finder(path.name, _RESULTS_BARS, lambda files: (detections, [file for file in files if file in read]))
