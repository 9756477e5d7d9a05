"""Settings of the export stage."""

from pydantic import Field

from trapline.section import Section


class ExportParams(Section):
    max_images: int = Field(40, ge=1, description="Val images that the export is run on")
    min_agreement: float = Field(0.97, ge=0, le=1, description="Share of detections that must be the same")
    max_drop: float = Field(0.01, ge=0, le=1, description="The mAP50 that an export may lose")
