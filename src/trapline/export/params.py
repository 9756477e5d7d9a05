"""Settings of the export stage."""

from typing import Literal

from pydantic import Field

from trapline.section import Section


class ExportParams(Section):
    precisions: list[Literal["fp32", "fp16", "int8"]] | None = Field(
        None, description="null takes the family's own: all three for YOLO and edge. fp32 is always written"
    )
    max_images: int = Field(36, ge=1, description="Val images that the FP32 export is run on")
    max_scored_images: int = Field(500, ge=1, description="Val images that FP16 and INT8 are run on")
    calibration_images: int = Field(64, ge=1, description="Training images that INT8 takes its ranges from")
    min_agreement: float = Field(0.97, ge=0, le=1, description="Share of detections that must be the same")
    min_int8_agreement: float = Field(0.85, ge=0, le=1, description="Share of INT8's that must be much the same")
    max_drop: float = Field(0.01, ge=0, le=1, description="The map50_supported that an export may lose")
    max_class_loss: float = Field(0.25, ge=0, le=1, description="Share of a well-sampled class's AP50 that it may lose")
