"""Settings of the audit stage."""

from pydantic import Field

from trapline.section import Section


class AuditParams(Section):
    layer: str | None = Field(None, description="Where Grad-CAM looks; null is the family's own choice")
    max_images: int = Field(16, ge=1, description="Images measured in each val split; half as many in a test split")
    pictures: int = Field(3, ge=0, description="Heat pictures of each split, the same images for every arm")
    label_pictures: int = Field(12, ge=0, description="Pictures of the likeliest label mistakes")
