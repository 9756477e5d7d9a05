"""The two halves of an audit: what the model relies on, and which labels it doubts."""

from typing import Any

import pandas as pd

from trapline.audit.figures import Observations
from trapline.audit.gallery import Gallery
from trapline.audit.heat import find_layer
from trapline.audit.params import AuditParams
from trapline.audit.subject import Subject
from trapline.audit.suspects import LIKELY, rank_labels, write_labels
from trapline.audit.trials import find_banners, measure_heat, move_animals
from trapline.audit.verdict import judge, warnings
from trapline.data.catalog import SPLITS, VAL_SPLITS, Catalog
from trapline.data.privacy import files_with_people
from trapline.evaluation.choice import scoring
from trapline.evaluation.sampling import spread
from trapline.evaluation.selection import reviewed
from trapline.evaluation.tag_scores import TagScores
from trapline.inference.catalogued import detect_images

DECIDING = ("train", *VAL_SPLITS)
LABELS_CSV = "labels.csv"


def needs_own_boxes(catalog: Catalog, params: AuditParams) -> bool:
    """Whether the labels are mostly tags, with too few boxes to audit on."""
    deciding = catalog.in_splits(*DECIDING)
    return scoring(deciding) is TagScores and (deciding.images["status"] == "boxed").sum() < params.max_images


def examine_model(gallery: Gallery, params: AuditParams, layer_name: str | None, seed: int) -> dict[str, Any]:
    subject = gallery.subject
    layer = None if layer_name is None else find_layer(subject.network, layer_name)
    by_split = [spread(subject.boxed_images(split), seed) for split in SPLITS]
    images = pd.concat(rows.head(params.max_images) for rows in by_split)
    banners = find_banners(subject, images["location"], seed)
    detections = measure_heat(subject, images, layer, banners, params.covered)
    deciding = detections[detections["file"].isin(images.loc[images["split"].isin(DECIDING), "file"])]
    moved = move_animals(subject, deciding, params.moved, seed)
    observations = Observations(images, subject.catalog.boxes, detections, moved, seed)

    people = files_with_people(subject.catalog)
    shown = pd.concat(rows[~rows["file"].isin(people)].head(params.pictures) for rows in by_split)
    pictures = gallery.heat(shown, layer, banners)
    drawn = shown[shown["file"].isin([picture["file"] for picture in pictures])]
    return {
        **judge(observations.in_splits(*DECIDING), params, judge_heat=layer is None and not subject.own_boxes),
        "boxes_from": "model" if subject.own_boxes else "labels",
        "warnings": warnings(detections.merge(images[["file", "location"]], on="file")),
        "layer": layer or subject.network.audit_layer,
        "layers_used": detections["layer"].value_counts().sort_index().to_dict(),
        **observations.breakdown(),
        "banners": {camera: {"top": each.top, "bottom": each.bottom} for camera, each in banners.items()},
        "pictures": pictures,
        "feature_maps": gallery.features(drawn.drop_duplicates("split")),
        "moved_pictures": gallery.moved(moved),
    }


def examine_labels(
    gallery: Gallery, params: AuditParams, detections: pd.DataFrame, held_out: pd.DataFrame | None, seed: int
) -> dict[str, Any]:
    """Test labels are left out: mending only those that a model disputes would flatter its score."""
    subject = gallery.subject
    if held_out is None:
        detections = _with_more_of_train(subject, detections, params.label_images, seed)
    ranked = rank_labels(
        subject.catalog.in_splits(*DECIDING), detections, held_out, subject.detector.manifest.threshold
    )
    write_labels(ranked, gallery.out / LABELS_CSV)
    suspects = ranked[ranked["suspicion"] > LIKELY]
    return {
        "csv": LABELS_CSV,
        "judged": len(ranked),
        "suspects": len(suspects),
        "source": "detections" if held_out is None else "held-out classifiers",
        "pictures": gallery.labels(suspects, params.label_pictures),
    }


def _with_more_of_train(subject: Subject, detections: pd.DataFrame, most: int, seed: int) -> pd.DataFrame:
    images = reviewed(subject.catalog.in_splits("train")).images
    rest = spread(images[~images["file"].isin(detections["file"])], seed).head(most)
    if rest.empty:
        return detections
    more = detect_images(subject.detector, subject.pictures, rest, "Checking labels")
    return pd.concat([detections, more], ignore_index=True)
