"""Settings of the stages before training."""

from typing import Literal

from pydantic import ConfigDict, Field, field_validator, model_validator

from trapline.section import Section

FormatName = Literal["camtrap_dp", "wildlife_insights", "coco", "voc", "yolo", "timelapse", "table", "folders"]


class IngestParams(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    max_side: int = Field(1024, ge=64, le=8192, description="Larger pictures are shrunk to this many pixels")
    rename: dict[str, str] = Field({}, description="Old label to new; two labels given one name are merged")
    coarse: list[str] = Field([], description="Labels that, like 'unknown', are too coarse to compete with species")
    format: FormatName | None = Field(None, description="null tells it from the files")
    species_column: str | None = Field(None, description="In a table of tags; null looks for the usual names")
    count_columns: list[str] = Field([], description="Columns that are named for a species, and count or flag it")
    date_order: Literal["dmy", "mdy"] | None = Field(None, description="How to read a date like 01/02/2024")
    cameras: Literal["auto", "folder", "serial", "unknown"] = Field(
        "auto", description="auto tries the labels, a table, folders, then EXIF serials; unknown gives no trans score"
    )
    camera_level: int | None = Field(None, ge=1, description="Which folder of a path is the camera; 1 is the first")
    sequence_gap_s: float = Field(60, ge=0, description="Where no sequences are given, a longer pause starts a new one")
    sequence_tags: bool = Field(False, description="A tag on one frame was meant for its whole sequence")
    published_split: bool = Field(True, description="Keep a split that comes with the data")


class BudgetParams(Section):
    hours: float | None = Field(None, gt=0, description="--data takes in a sample if a run on all would take longer")
    gb: float | None = Field(None, gt=0, description="Or would need more disk than this; null is all that is free")
    rare_sequences: int = Field(50, ge=0, description="A sample has all of a species with no more sequences than this")
    empty_share: float = Field(0.25, gt=0, lt=1, description="Of a sample's images")


class ValidateParams(Section):
    rare_class_boxes: int = Field(10, ge=0, description="Warn of a class with fewer boxes")
    min_day_night_share: float = Field(0.1, ge=0, le=0.5, description="Warn if day or night has a smaller share")
    max_bad_label_share: float = Field(0.5, ge=0, le=1, description="Stop if more of the boxed images have a bad box")


class SplitParams(Section):
    method: Literal["sequences", "odd_even", "random", "random_70_15_15"] = Field(
        "sequences",
        description="How cis cameras are divided: by sequence, by odd and even days, or by image, which flatters",
    )
    trans_val: float = Field(0.15, ge=0, lt=1, description="Share of cameras; those in cameras.csv keep their role")
    trans_test: float = Field(0.2, ge=0, lt=1, description="Share of cameras")
    cis_val: float = Field(0.1, ge=0, lt=1, description="Share of the cis cameras' sequences")
    cis_test: float = Field(0.1, ge=0, lt=1, description="Share of the cis cameras' sequences")
    boxed_only: bool = Field(False, description="Drop empty and unboxed images from every split")
    max_images: int | None = Field(None, ge=1, description="A cap on each split; null keeps every image")
    folds: int = Field(
        0,
        ge=0,
        le=20,
        description="Cross-validate over the train and val cameras in this many folds, each one more training; "
        "0 is off",
    )

    @field_validator("folds")
    @classmethod
    def _leaves_a_fold_to_train_on(cls, folds: int) -> int:
        if folds == 1:
            raise ValueError("one fold leaves no camera to train on; give 2 or more, or 0 for no cross-validation")
        return folds

    @model_validator(mode="after")
    def _leaves_some_for_train(self) -> "SplitParams":
        if max(self.trans_val + self.trans_test, self.cis_val + self.cis_test) >= 1:
            raise ValueError("the val and test shares leave nothing for train")
        return self


class AugmentParams(Section):
    copies: float = Field(0.6, ge=0, le=20, description="For each boxed train image, on average; 0 makes none")
    total: int | None = Field(None, ge=1, description="Boxed train images and copies together; overrides copies")
    max_copies: int = Field(5, ge=1, le=100, description="Of any one image")
    rare_weight: float = Field(0.5, ge=0, le=1, description="0 copies all images alike, 1 all classes alike")
    rotation: float = Field(10, ge=0, le=45, description="Degrees either way")
    scale: float = Field(0.2, ge=0, le=0.9, description="Share either way")
    brightness: float = Field(0.25, ge=0, le=0.9, description="Share either way")
    contrast: float = Field(0.25, ge=0, le=0.9, description="Share either way")
    hue: float = Field(0.015, ge=0, le=0.5, description="Share of the colour circle either way")
    saturation: float = Field(0.4, ge=0, le=1, description="Share either way")
    flip: float = Field(0.5, ge=0, le=1, description="Chance of a left-right flip")
    noise: float = Field(0.25, ge=0, le=1, description="Chance of sensor noise")
    blur: float = Field(0.2, ge=0, le=1, description="Chance of blur")
