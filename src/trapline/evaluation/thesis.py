"""The protocol and figures of Subedi 2024, "Improving Generalization Performance of YOLOv8 for Camera Trap Object
Detection". Only scores by this protocol, on the real CCT20, may stand beside those figures."""

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY
from trapline.data.catalog import Catalog
from trapline.data.detections import best_species, score
from trapline.evaluation.matching import COCO_IOUS, match, overlapping_pairs
from trapline.evaluation.resampling import Estimate, Resampling
from trapline.evaluation.scores import RECALLS, class_ap, mean_ap

CONFIDENCE, NMS_IOU = 0.25, 0.45
PUBLISHED_MAP50 = {
    "yolov8s": {"cis_val": 0.889, "cis_test": 0.813, "trans_test": 0.520},
    "yolov8s-wiou": {"cis_val": 0.888, "cis_test": 0.814, "trans_test": 0.528},
    "yolov8s-gam": {"cis_val": 0.872, "cis_test": 0.777, "trans_test": 0.496},
    "yolov8s-gam-wiou": {"cis_val": 0.877, "cis_test": 0.772, "trans_test": 0.541},
}
"""Table 6.8."""
_CCT20_BOXED = {"train": 12_099, "cis_val": 1_665, "cis_test": 12_696, "trans_test": 18_033}
_CCT20_TRANS_TEST_CAMERAS = {"0", "7", "28", "40", "46", "78", "100", "105", "130"}


def boxed_images(truth: Catalog) -> Catalog:
    return truth.where(truth.images["file"].isin(truth.boxes["file"]))


def is_cct20(truth: Catalog) -> bool:
    """Whether this is the official split, whole but for the few files that validation may set aside."""
    images = boxed_images(truth).images
    counts = images["split"].value_counts()
    whole = all(abs(counts.get(split, 0) / count - 1) <= 0.01 for split, count in _CCT20_BOXED.items())
    return whole and set(images.loc[images["split"] == "trans_test", "location"]) == _CCT20_TRANS_TEST_CAMERAS


def thesis_scores(truth: Catalog, detections: pd.DataFrame, seed: int, resamples: int) -> dict[str, Estimate]:
    """mAP50 and mAP50-95 on the boxed images, of the boxes that pass the thesis' confidence and suppression."""
    truth = boxed_images(truth)
    resampling = Resampling.of(truth.images, seed, resamples)
    boxes = best_species(detections)
    matches = match(truth, _suppressed(boxes[score(boxes) >= CONFIDENCE]), COCO_IOUS)
    box_counts = resampling.totals(matches.box_image, matches.box_label, len(matches.classes))
    shown = resampling.totals(matches.image, matches.label, len(matches.classes))
    ap = []
    for level, found in enumerate(matches.found >= 0):
        right = resampling.totals(matches.image[found], matches.label[found], len(matches.classes))
        tail = _tail(right / np.maximum(box_counts, 1), right / np.maximum(shown, 1))
        ap.append(np.minimum(class_ap(matches, resampling, level) + tail, 1))
    draws = {"thesis_map50": mean_ap(ap[0]), "thesis_map50_95": mean_ap(np.concatenate(ap))}
    return {name: resampling.score(each, len(truth.boxes)) for name, each in draws.items()}


def _tail(recall: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """The area under a line from the curve's end to precision 0 at recall 1.

    The Ultralytics of the thesis' time counted it and COCO does not. At confidence 0.25 it is worth many points.
    """
    return precision * (1 - recall) / 2 * (len(RECALLS) - 1) / len(RECALLS)


def _suppressed(boxes: pd.DataFrame) -> pd.DataFrame:
    """Greedy non-maximum suppression within each image and class."""
    boxes = boxes.iloc[np.argsort(-score(boxes).to_numpy(), kind="stable")]
    cell, xyxy = boxes.groupby(["file", "label"]).ngroup().to_numpy(), boxes[XYXY].to_numpy(float)
    better, worse, overlap = overlapping_pairs(cell, xyxy, cell, xyxy, NMS_IOU)
    rivals = (better < worse) & (overlap > NMS_IOU)
    kept = np.ones(len(boxes), bool)
    for winner, loser in zip(better[rivals], worse[rivals], strict=True):
        kept[loser] &= not kept[winner]
    return boxes[kept]
