"""Validating a catalog: what is local to a file is set aside, and what would spoil the scores stops the run."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from trapline.data import expectations
from trapline.data.boxes import XYXY
from trapline.data.catalog import TRANS_SPLITS, Catalog, among
from trapline.data.data_set import UNKNOWN_CAMERA
from trapline.data.expectations import Check, Suites
from trapline.data.inspection import MISSING
from trapline.data.mending import MIN_INSIDE, measure_boxes, mend_boxes
from trapline.data.params import ValidateParams
from trapline.data.reading import UNLISTED

_EXAMPLES = 20
_BEST_LABELLED = {"boxed": 0, "tagged": 1, "empty": 2, "unreviewed": 3}


class _Findings:
    def __init__(self) -> None:
        self._suites = Suites()
        self.problems: list[dict[str, Any]] = []

    def run(self, table: pd.DataFrame, checks: list[Check]) -> set[str]:
        """Record what fails, and return the files to set aside."""
        set_aside: set[str] = set()
        for check, rows in self._suites.failures(table, checks):
            files = sorted(rows["file"].unique()) if "file" in rows else []
            subjects = sorted(rows["subject"].dropna().unique()) if "subject" in rows else []
            values = ", ".join(subjects[:_EXAMPLES]) + (", …" if len(subjects) > _EXAMPLES else "")
            message, count = check.message.format(values=values, **rows.iloc[0]), len(files) or len(rows)
            if check.severity == "set_aside":
                set_aside.update(files)
            self.problems.append(
                {
                    "check": check.name,
                    "severity": check.severity,
                    "message": message if message.endswith(".") else f"{message}: {count:,}.",
                    "count": count,
                    "files": files if check.severity == "set_aside" else files[:_EXAMPLES],
                }
            )
        return set_aside


def validate_catalog(catalog: Catalog, params: ValidateParams) -> tuple[Catalog, dict[str, Any]]:
    """The usable images with their boxes mended, and what `validation.json` holds."""
    findings = _Findings()
    readable = _without(catalog, findings.run(_files(catalog.images), expectations.file_checks()))
    mislabelled = findings.run(_labels(readable), expectations.label_checks())
    sound = _without(readable, mislabelled)
    copies = _copies(sound.images)
    sound = Catalog(sound.images.assign(location=copies["location"]), mend_boxes(sound.boxes), sound.tags)
    usable = _without(sound, findings.run(copies, expectations.duplicate_checks()))

    findings.run(_leaks(usable.images), expectations.usable_image_checks())
    findings.run(_sequences(usable.images), expectations.sequence_checks())
    examples = pd.concat([usable.boxes["label"], usable.tags["label"]])
    classes = examples.value_counts().rename_axis("subject").reset_index(name="boxes")
    findings.run(classes, expectations.class_checks(params))
    boxed = readable.boxes["file"].drop_duplicates()
    totals = _totals(catalog.images, usable) | {"bad_label_share": float(boxed.isin(mislabelled).mean())}
    findings.run(pd.DataFrame([totals]), expectations.total_checks(params))
    return usable, _report(catalog, usable, findings.problems)


def _without(catalog: Catalog, files: set[str]) -> Catalog:
    return catalog.where(~among(catalog.images["file"], pd.Series(list(files)))) if files else catalog


def _files(images: pd.DataFrame) -> pd.DataFrame:
    failure = images["failure"]
    return images[["file", "failure"]].assign(
        unlisted=failure.eq(UNLISTED),
        missing=failure.eq(MISSING),
        unreadable=failure.notna() & ~failure.isin([UNLISTED, MISSING]),
        no_camera=failure.isna() & images["location"].isna(),
    )


def _labels(catalog: Catalog) -> pd.DataFrame:
    boxes = measure_boxes(catalog.boxes)
    boxes["overhangs"] = (boxes["inside"] >= MIN_INSIDE) & ((boxes[XYXY] - 0.5).abs().max(axis=1) > 0.501)
    boxes["repeated"] = boxes.duplicated(["file", "label", *XYXY])
    tags = catalog.tags[["file", "label"]].assign(area=1.0, inside=1.0, overhangs=False, repeated=False)
    return pd.concat([boxes[tags.columns], tags])


def _copies(images: pd.DataFrame) -> pd.DataFrame:
    """Of identical files, the published ones are kept, or else the best labelled."""
    twins = images[images["hash"].duplicated(keep=False)]
    twins = twins.assign(unpublished=twins["split"].isna(), rank=twins["status"].map(_BEST_LABELLED))
    twins = twins.sort_values(["unpublished", "rank", "file"])
    spare = twins.index[twins.duplicated("hash") & twins["unpublished"]]

    # A folder that was renamed and added again is the same camera; apart, its new images could cross to the other side.
    cameras = twins[["hash", "location"]].drop_duplicates().query("location != @UNKNOWN_CAMERA")
    cameras["keeper"] = cameras.groupby("hash")["location"].transform("first")
    shared = cameras[cameras["location"] != cameras["keeper"]].value_counts(["location", "keeper"])
    sizes, location = images["location"].value_counts(), images["location"]
    merged: dict[str, str] = {}
    for (name, keeper), count in shared.sort_index().items():
        if count > 1 and 2 * count > min(sizes[name], sizes[keeper]):
            name, keeper = merged.get(name, name), merged.get(keeper, keeper)
            merged = {old: keeper if new == name else new for old, new in (merged | {name: keeper}).items()}
    new = location.map(merged).astype("str").fillna(location)
    return pd.DataFrame(
        {
            "file": images["file"],
            "location": new,
            "subject": (location + " is " + new).where(new.ne(location)),
            "renamed": new.ne(location),
            "spare_copy": images.index.isin(spare),
        }
    )


def _leaks(images: pd.DataFrame) -> pd.DataFrame:
    split, camera = images["split"], images["location"]
    trans, cis = split.isin(TRANS_SPLITS), split.notna() & ~split.isin(TRANS_SPLITS)
    return pd.DataFrame(
        {
            "file": images["file"],
            "subject": camera,
            "camera_on_both_sides": trans & camera.isin(camera[cis].unique()),
            "camera_in_val_and_test": split.eq("trans_test") & camera.isin(camera[split.eq("trans_val")].unique()),
            "copy_in_another_split": images["in_two_splits"] | (split.groupby(images["hash"]).transform("nunique") > 1),
            "tagged": images["status"].eq("tagged"),
            "unreviewed": images["status"].eq("unreviewed"),
            "unknown_camera": camera.eq(UNKNOWN_CAMERA),
        }
    )


def _sequences(images: pd.DataFrame) -> pd.DataFrame:
    """The published sequences, each with the splits that it is in."""
    pairs = images[["sequence", "split"]].dropna().drop_duplicates().sort_values("split")
    names = pairs[pairs["sequence"].duplicated(keep=False)].groupby("sequence")["split"].agg(" and ".join)
    return pd.DataFrame({"splits": pairs["sequence"].value_counts(), "subject": names})


def _totals(read: pd.DataFrame, usable: Catalog) -> dict[str, Any]:
    """Missing where there is nothing to judge, so that one fault gives one message."""
    images, split = usable.images, usable.images["split"]
    readable = read[read["failure"].isna()]
    named = readable["location"].notna().groupby(readable["data_set"]).any()
    without = [name for name in named.index[~named] if name]
    labelled = images["status"].eq("boxed") | among(images["file"], usable.tags["file"])
    all_published = len(images) > 0 and split.notna().all()
    return {
        "no_cameras": not named.all(),
        "without_cameras": f" of {', '.join(without)}" if without else "",
        "no_images": images.empty and named.all(),
        "no_species": len(images) > 0 and not (labelled & split.fillna("train").eq("train")).any(),
        "cameras": float(_count_cameras(images)) if split.isna().all() and len(images) else np.nan,
        "published_without_trans": all_published and not split.isin(TRANS_SPLITS).any(),
        "night_share": float(images.loc[images["opened"], "night"].astype(float).mean()),
    }


def _count_cameras(images: pd.DataFrame) -> int:
    return len(set(images["location"].dropna().unique()) - {UNKNOWN_CAMERA})


def _report(read: Catalog, usable: Catalog, problems: list[dict[str, Any]]) -> dict[str, Any]:
    """The counts are of what the labels say, before anything is set aside."""
    read = replace(read, images=read.images[read.images["failure"].ne(UNLISTED)])
    boxes = read.boxes["label"].value_counts()
    return {
        "images": len(read.images),
        "boxes": len(read.boxes),
        "locations": _count_cameras(read.images),
        "classes": {label: int(boxes.get(label, 0)) for label in read.species},
        "tags": read.tags["label"].value_counts().sort_index().to_dict(),
        "usable_images": len(usable.images),
        "trainable": not any(problem["severity"] == "stop" for problem in problems),
        "data_sets": [
            {
                "name": name,
                "format": images["format"].iloc[0],
                "cameras_from": ", ".join(sorted(images["cameras_from"].dropna().unique())) or None,
                "not_taken": int(images["not_taken"].iloc[0]),
            }
            for name, images in read.images[["data_set", "format", "cameras_from", "not_taken"]].groupby("data_set")
        ],
        "problems": sorted(problems, key=lambda problem: problem["severity"] != "stop"),
    }
