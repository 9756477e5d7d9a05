"""Audit a model: does it look at the animals, and which labels does it doubt?"""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from trapline.audit.examination import examine_labels, examine_model, needs_own_boxes
from trapline.audit.gallery import Gallery
from trapline.audit.params import AuditParams
from trapline.audit.subject import Subject
from trapline.data.catalog import Catalog
from trapline.data.pictures import Pictures
from trapline.data.privacy import files_with_people, read_people, with_people
from trapline.files import write_json
from trapline.inference.detector import Detector
from trapline.progress import say
from trapline.store import Store
from trapline.training.held_out import HELD_OUT


def audit(
    params: AuditParams,
    seed: int,
    catalog: Path,
    splits: Path,
    located: Path,
    model: Path,
    evaluation: Path,
    store: Store,
    out: Path,
) -> None:
    """Write `audit.json`, `labels.csv` and their pictures. A failed audit is recorded, not raised."""
    truth = with_people(Catalog.load(splits), read_people(located))
    subject = Subject(Detector.load(model, store), truth, Pictures(catalog))
    detections = pd.read_parquet(evaluation / "detections.parquet")
    held_out = pd.read_parquet(path) if (path := model / HELD_OUT).exists() else None
    gallery = Gallery(subject, files_with_people(subject.catalog, detections), out)
    arm = subject.detector.manifest.arm
    tried = subject.with_own_boxes(detections) if needs_own_boxes(subject.catalog, params) else subject
    findings = examine_model(replace(gallery, subject=tried), params, params.layer_of(arm), seed)
    findings["labels"] = examine_labels(gallery, params, detections, held_out, seed)
    write_json(out / "audit.json", findings)
    say(" ".join([f"Audit of {arm}: {findings['status']}.", *findings["reasons"]]))
