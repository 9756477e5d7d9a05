"""The Great Expectations suites that a catalog must meet, and what follows when it doesn't."""

from dataclasses import dataclass
from typing import Any, Literal

import great_expectations as gx
import great_expectations.expectations as gxe
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig

from trapline.data.mending import MIN_AREA, MIN_INSIDE
from trapline.data.params import ValidateParams
from trapline.data.roles import CAMERAS_NEEDED

Severity = Literal["stop", "set_aside", "warning"]
_RESPLIT = "To have trapline split by camera instead, add --set ingest.published_split=false."


@dataclass(frozen=True)
class Check:
    name: str
    severity: Severity
    expectation: Any
    message: str
    """May use {count} of failing rows, {values} of their `subject` column, and the first one's own columns."""


def _never(column: str) -> Any:
    return gxe.ExpectColumnValuesToBeInSet(column=column, value_set=[False])


def _between(column: str, least: float | None = None, most: float | None = None) -> Any:
    """It passes on a missing value, so another check must catch those."""
    return gxe.ExpectColumnValuesToBeBetween(column=column, min_value=least, max_value=most)


def _known(column: str) -> Any:
    return gxe.ExpectColumnValuesToNotBeNull(column=column)


# fmt: off
def file_checks() -> list[Check]:
    return [
        Check("unlisted", "set_aside", _never("unlisted"), "Images that no label file mentions"),
        Check("missing_file", "set_aside", _never("missing"), "Images that the labels name but that are missing"),
        Check("unreadable", "set_aside", _never("unreadable"), "Unreadable images (the first: {failure})"),
        Check("missing_camera", "set_aside", _never("no_camera"), "Images with no camera"),
    ]


def label_checks() -> list[Check]:
    return [
        Check("unknown_class", "set_aside", _known("label"), "Images with an unknown class, one not in the class list"),
        Check("malformed_box", "set_aside", _known("area"), "Images with a box that is not four numbers"),
        Check("box_without_area", "set_aside", _between("area", MIN_AREA), "Images with a box without area"),
        Check("box_outside_frame", "set_aside", _between("inside", MIN_INSIDE), "Images with a box outside the frame"),
        Check("box_clipped", "warning", _never("overhangs"), "Images with a box clipped to the frame's edge"),
        Check("repeated_box", "warning", _never("repeated"), "Images with a box given twice, and kept once"),
    ]


def duplicate_checks() -> list[Check]:
    return [
        Check("duplicate", "set_aside", _never("spare_copy"), "Duplicates of another image, which is kept"),
        Check("same_camera", "warning", _never("renamed"),
              "Images whose camera is taken to be another, since the two hold mostly the same images ({values})"),
    ]


def usable_image_checks() -> list[Check]:
    return [
        Check("camera_leak", "stop", _never("camera_on_both_sides"),
              "The published split has cameras on both sides of cis and trans ({values}), a leak that would make "
              f"its trans score meaningless. {_RESPLIT} Images"),
        Check("trans_camera_leak", "warning", _never("camera_in_val_and_test"),
              "Images of cameras that the published split leaks from trans_val to trans_test ({values})"),
        Check("duplicate_leak", "warning", _never("copy_in_another_split"),
              "Duplicate images that the published split leaks from one split to another"),
        Check("unboxed", "warning", _never("tagged"),
              "Images with a label that has no box, so trained on only if a model finds one"),
        Check("unreviewed", "warning", _never("unreviewed"), "Unreviewed images, which are not taken to be empty"),
        Check("unknown_camera", "warning", _never("unknown_camera"),
              "Images whose camera is unknown, so that they are never called trans"),
    ]


def sequence_checks() -> list[Check]:
    return [
        Check("sequence_leak", "warning", _between("splits", most=1),
              "Sequences that the published split leaks from one split to another ({values})"),
    ]


def class_checks(params: ValidateParams) -> list[Check]:
    return [
        Check("rare_class", "warning", _between("boxes", params.rare_class_boxes),
              f"Rare classes, with under {params.rare_class_boxes} boxes and tags ({{values}})"),
    ]


def total_checks(params: ValidateParams) -> list[Check]:
    least = params.min_day_night_share
    return [
        Check("no_cameras", "stop", _never("no_cameras"),
              "There is no way to tell the cameras{without_cameras} apart, so no score would show how a model does on "
              "a new one. Add a CSV with the columns file and location; or name the folder that is the camera with "
              "--set ingest.camera_level=N; or train with no trans score, with --set ingest.cameras=unknown."),
        Check("bad_labels", "stop", _between("bad_label_share", most=params.max_bad_label_share),
              "{bad_label_share:.0%} of the boxed images have a box or a class that can't be right. "
              "Check the boxes' units and the list of classes."),
        Check("no_images", "stop", _never("no_images"),
              "No image can be used. Check that the images are in the folder, under the names that the labels give."),
        Check("no_species", "stop", _never("no_species"),
              "No image to train on names a species: each is empty, unreviewed, or has a label such as 'unknown'. "
              "Tag some, or name the column that holds the species with --set ingest.species_column=NAME."),
        Check("few_cameras", "warning", _between("cameras", CAMERAS_NEEDED["trans_test"]),
              "Too few cameras ({cameras:.0f}) to hold any out, so there is no trans score."),
        Check("published_without_trans", "warning", _never("published_without_trans"),
              f"The published split holds no camera out, so it gives no trans score. {_RESPLIT}"),
        Check("day_night", "warning", _between("night_share", least, 1 - least),
              "{night_share:.0%} of the images are night frames, so the scores say little of the other time of day."),
    ]
# fmt: on


class Suites:
    """Runs suites in memory, with nothing written and nothing sent."""

    def __init__(self) -> None:
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        asset = context.data_sources.add_pandas("catalog").add_dataframe_asset("table")
        self._batches = asset.add_batch_definition_whole_dataframe("whole")

    def failures(self, table: pd.DataFrame, checks: list[Check]) -> list[tuple[Check, pd.DataFrame]]:
        """Each check that fails, with the rows that fail it."""
        table = table.reset_index(drop=True)
        by_column = {(check.expectation.expectation_type, check.expectation.column): check for check in checks}
        suite = gx.ExpectationSuite("trapline", [check.expectation for check in checks])
        batch = self._batches.get_batch({"dataframe": table[sorted({column for _, column in by_column})]})
        rows = {}
        for result in batch.validate(suite, result_format={"result_format": "COMPLETE"}).results:
            if not result.success:
                config = result.expectation_config
                assert config is not None
                if "unexpected_index_list" not in result.result:
                    raise RuntimeError(f"Great Expectations could not run {config.type}: {result.exception_info}")
                rows[by_column[config.type, config.kwargs["column"]].name] = result.result["unexpected_index_list"]
        return [(check, table.loc[rows[check.name]]) for check in checks if check.name in rows]
