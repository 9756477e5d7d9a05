"""Settings of the evaluate stage."""

from pydantic import Field

from trapline.section import Section


class EvaluateParams(Section):
    max_train_images: int = Field(150, ge=0, description="Train images that are scored; other splits are scored whole")
    resamples: int = Field(1000, ge=100, le=20_000, description="Bootstrap draws behind each 95% interval")
    keep_animals: float = Field(0.98, gt=0, le=1, description="Share of animal images that the empty filter must keep")
    timed_images: int = Field(0, ge=0, description="Record response_ms from so many; 0 keeps the metrics repeatable")
