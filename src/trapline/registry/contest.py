"""Scoring a challenger and the champion on the same val cameras, which neither was trained on."""

import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.evaluation.choice import scoring
from trapline.evaluation.intervals import paired_difference
from trapline.evaluation.naming import renamed
from trapline.evaluation.tag_scores import TagScores
from trapline.inference.catalogued import detect_images
from trapline.inference.detector import Detector
from trapline.models.manifest import Manifest
from trapline.registry import gate
from trapline.registry.aliases import CHAMPION, EDGE, title
from trapline.registry.bundle import TRAINED, shipped
from trapline.registry.downloads import held_locally
from trapline.registry.gate import Finding
from trapline.registry.params import PromoteParams
from trapline.registry.versions import RegisteredModel, Version
from trapline.store import Store


@dataclass(frozen=True)
class Entrant:
    manifest: Manifest
    detections: pd.DataFrame

    @classmethod
    def of(cls, detector: Detector, catalog: Path, images: pd.DataFrame, role: str) -> "Entrant":
        return cls(detector.manifest, detect_images(detector, Pictures(catalog), images, f"Scoring the {role}"))


@dataclass(frozen=True)
class Contest:
    params: PromoteParams
    splits: Catalog
    catalog: Path
    """Where the pictures are."""
    rename: Mapping[str, str]
    challenger: Entrant
    store: Store | None = None
    exported: bool = False
    """Whether the challenger has an export that passed."""
    alias: str = CHAMPION
    """For `edge`, both sides are the exports that ship. Otherwise they are the weights."""

    def hold(self, model: RegisteredModel, champion: Version | None) -> tuple[list[Finding], dict[str, Any] | None]:
        """What the gate finds, and the figures behind it."""
        if champion is None:
            return self.judge(None)
        with tempfile.TemporaryDirectory() as scratch:
            bundle, part = held_locally(model, champion), TRAINED
            if self.alias == EDGE:
                part = shipped([each.name for each in bundle.iterdir()] if bundle else model.parts(champion))
            if bundle is None:
                model.download(champion, bundle := Path(scratch), only=part)
            detector = Detector.load(bundle / part, self.store)
            images = ground(self.splits, self.challenger.manifest, detector.manifest)[1].images
            entrant = Entrant.of(detector, self.catalog, images, title(self.alias))
        alike = model.versions(data_hash=self.challenger.manifest.data_hash)
        outdated = any(int(version.number) < int(champion.number) for version in alike)
        return self.judge(self.renamed(entrant, champion.rename), outdated)

    def renamed(self, entrant: Entrant, trained_under: Mapping[str, str]) -> Entrant:
        """With its classes under today's names. Classes that were merged pool their probabilities."""
        names = gate.present_names(entrant.manifest.classes, trained_under, self.rename)
        manifest = entrant.manifest.model_copy(update={"classes": [*names.values()]})
        return Entrant(manifest, renamed(entrant.detections, names))

    def judge(self, champion: Entrant | None, outdated: bool = False) -> tuple[list[Finding], dict[str, Any] | None]:
        """`outdated` says that the challenger's data was here before the champion, so it brings nothing new."""
        split, truth = ground(self.splits, *(each.manifest for each in (self.challenger, champion) if each))
        if not truth.species:
            reason = (
                "There is no val image with a species from a camera that is new to it and to any champion, so it "
                "can't be judged. Add cameras, or use `trapline promote`."
            )
            return [Finding(False, reason)], None
        kind = scoring(truth)
        truth = kind.scorable(truth)
        # The champion scores nothing on a species that it never learnt, which would hide a loss on the others.
        known = set(truth.species) & set(champion.manifest.classes if champion else [])
        if known:
            boxes, tags = (t[t["label"].isin(known)].reset_index(drop=True) for t in (truth.boxes, truth.tags))
            truth = replace(truth, boxes=boxes, tags=tags)
        ours = kind.of(truth, self.challenger.detections, seed=0)
        metric, score = gate.headline(ours)
        cameras, labels = truth.images["camera_id"].nunique(), ours.count(kind.METRICS["plain"])
        where = f"{split} ({labels} {kind.COUNTS}, {cameras} {'camera' if cameras == 1 else 'cameras'}"
        where += ")" if split == "trans_val" else "; no camera is held out, so this holds for these cameras only)"
        figures = {"split": split, "metric": metric, "cameras": cameras, "images": len(truth.images)}
        figures |= {kind.COUNTS: labels, "challenger": score, "champion": None, "difference": None}
        sides = {role: each for role, each in (("challenger", self.challenger), ("champion", champion)) if each}
        figures["rates"] = {role: _rates(truth, each) for role, each in sides.items()}
        figures["precision"] = {role: each.manifest.precision for role, each in sides.items()}
        holder = title(self.alias)
        if self.alias == EDGE:
            where += f", as exported in {' and '.join(map(str.upper, figures['precision'].values()))}"
        if champion is None:
            return [gate.check_floor(ours, self.params, where, holder)], figures
        theirs = kind.of(truth, champion.detections, seed=0)
        difference = paired_difference(ours, theirs, metric)
        figures |= {"champion": gate.headline(theirs)[1], "difference": asdict(difference)}
        news = self._news(champion.manifest, outdated)
        findings = [gate.check_score(ours, theirs, news, self.params, where, holder)]
        findings += gate.check_classes(ours, theirs, self.params)
        findings += gate.check_names(self.challenger.manifest.classes, champion.manifest.classes, self.splits.species)
        if not known:  # There is nothing to compare, so it is judged like a first model.
            findings.append(gate.check_floor(ours, self.params, where, holder))
        return findings, figures

    def _news(self, champion: Manifest, outdated: bool) -> str | None:
        if self.exported and self.challenger.manifest.weights_hash == champion.weights_hash:
            return "a new export of the champion's weights"
        if outdated:
            return None
        if set(self.challenger.manifest.classes) - set(champion.classes):
            return "new species"
        return "new data" if self.challenger.manifest.data_hash != champion.data_hash else None


def ground(splits: Catalog, *manifests: Manifest) -> tuple[str, Catalog]:
    """The images to score these models on: `trans_val`, or `cis_val` in a project with too few cameras for one."""
    trans = splits.in_splits("trans_val")
    if not trans.species:
        return "cis_val", splits.in_splits("cis_val")
    cameras = trans.images["camera_id"]
    seen = [camera for camera in cameras.unique() if any(each.trained_on(camera) for each in manifests)]
    return "trans_val", trans.where(~cameras.isin(seen))


def _rates(truth: Catalog, entrant: Entrant) -> dict[str, Any]:
    """Species precision and recall at the model's own threshold, for the record."""
    rates = TagScores.of(truth, entrant.detections, seed=0).rates(entrant.manifest.threshold)
    return {name: asdict(rate) for name, rate in rates.items()}
