"""Settings of the stage that gives boxes to tagged images."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from trapline.section import Section


class LocateParams(Section):
    finder: Literal["auto", "detr", "own", "none"] = Field(
        "auto", description="What finds boxes for tags; own learns from your boxes, and auto from DETR's too"
    )
    source: str | None = Field(
        None,
        min_length=1,
        description="In the finder's place: MegaDetector results, a model folder or models:/NAME@ALIAS",
    )
    lesson_images: int = Field(1000, ge=1, description="The most boxed images that a finder learns from")
    min_confidence: float | None = Field(None, gt=0, le=1, description="Of a box; null leaves it to each finder")
    detr_weights: str | None = Field(None, description="A local model.safetensors; null downloads it")
    dinov2_weights: str | None = Field(None, description="The same for the finder that is learnt")

    @property
    def source_path(self) -> Path | None:
        """`source`, where it is a file or a folder."""
        return Path(self.source).expanduser() if self.source and not self.source.startswith("models:/") else None
