"""Where the AP50 that a model does not reach goes.

Each kind of error is put right by an oracle, as in TIDE (Bolya et al. 2020). With all four right AP is 1, and each
kind is given its gain averaged over every order of mending (its Shapley value), so the four add up to what is lost.
"""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd

from trapline.data.boxes import XYXY
from trapline.data.catalog import Catalog
from trapline.evaluation.matching import found_boxes, match, overlapping_pairs, positions
from trapline.evaluation.resampling import Estimate
from trapline.evaluation.scores import Scores, class_ap, mean_ap

CAUSES = ("missed", "loose", "species", "false_alarms")
NEAR_IOU, TIGHT_IOU = 0.1, 0.5


def lost_ap(scores: Scores) -> dict[str, Estimate]:
    """Of `map50_supported`, or of `map50` where no class is supported."""
    counted = scores.supported if scores.supported.any() else ~scores.supported
    rows = _diagnosed(scores.truth, scores.detections)
    subsets = [frozenset(each) for size in range(len(CAUSES) + 1) for each in combinations(CAUSES, size)]
    reached = {mended: mean_ap(_mended_ap(scores, rows, mended)[counted]) for mended in subsets}
    lost = {}
    for cause in CAUSES:
        gains = [
            (reached[before | {cause}] - reached[before]) / (len(CAUSES) * comb(len(CAUSES) - 1, len(before)))
            for before in subsets
            if cause not in before
        ]
        lost[cause] = scores.resampling.estimate(np.sum(gains, axis=0), scores.matches.boxes_by_class[counted].sum())
    return lost


def _diagnosed(truth: Catalog, detections: pd.DataFrame) -> pd.DataFrame:
    """Adds `owns`, the true box that a box is the best attempt at or -1, and `loose`, if it only grazes one."""
    rows = detections.reset_index(drop=True)
    first = ~rows.duplicated(["file", "box"])
    owns = found_boxes(truth, rows, TIGHT_IOU, agnostic=True).copy()
    image, box_image = (positions(table["file"], truth.images["file"]) for table in (rows, truth.boxes))
    row, box, overlap = overlapping_pairs(
        image, rows[XYXY].to_numpy(float), box_image, truth.boxes[XYXY].to_numpy(float), NEAR_IOU
    )
    nearest = pd.DataFrame({"box": box, "overlap": overlap}, row).groupby(level=0).last()
    grazing = nearest[nearest["overlap"] < TIGHT_IOU]
    attempts = grazing[first[grazing.index] & ~grazing["box"].isin(owns)]
    best = attempts.join(rows["confidence"]).sort_values("confidence", ascending=False, kind="stable")
    best = best.drop_duplicates("box")
    owns[best.index] = best["box"]
    rows = rows.assign(owns=owns, loose=rows.index.isin(grazing.index), first=first)
    return rows.assign(owns=rows.groupby(["file", "box"])["owns"].transform("max"))


def _mended_ap(scores: Scores, rows: pd.DataFrame, mended: frozenset[str]) -> np.ndarray:
    truth = scores.truth
    owns, loose = rows["owns"].to_numpy(), rows["loose"].to_numpy()
    rows, keep = rows.copy(), np.ones(len(rows), bool)
    if "false_alarms" in mended:
        keep &= (owns >= 0) | loose
    if "loose" in mended:
        keep &= (owns >= 0) | ~loose
        snapped = (owns >= 0) & loose
        rows.loc[snapped, XYXY] = truth.boxes[XYXY].to_numpy(float)[owns[snapped]]
    if "species" in mended:
        keep &= (owns < 0) | rows["first"].to_numpy()
        rows.loc[owns >= 0, "label"] = truth.boxes["label"].to_numpy()[owns[owns >= 0]]
        rows.loc[owns >= 0, "probability"] = 1.0
    if "missed" in mended:
        truth = Catalog(truth.images, truth.boxes[np.isin(np.arange(len(truth.boxes)), owns)], truth.tags)
    matches = match(truth, rows[keep])
    # A class whose every box was missed has nothing left to get wrong.
    ap = np.ones_like(scores.ap)
    left = np.isin(scores.matches.classes, matches.classes)
    ap[left] = np.nan_to_num(class_ap(matches, scores.resampling), nan=1.0)
    return np.where(np.isnan(scores.ap), np.nan, ap)
