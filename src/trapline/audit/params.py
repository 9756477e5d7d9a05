"""Settings of the audit stage."""

from pydantic import Field

from trapline.section import Section

Layer = str | int


class AuditParams(Section):
    layer: Layer | dict[str, Layer] | None = Field(
        None, description="Where Grad-CAM looks, or that by arm; null is the family's own choice"
    )
    max_images: int = Field(32, ge=1, description="Images of each split whose heat is measured")
    covered: int = Field(6, ge=0, description="Images of each split that are run again with the animal covered")
    moved: int = Field(20, ge=0, description="Animals that are moved into a frame of another species")
    pictures: int = Field(3, ge=0, description="Heat pictures of each split, the same images for every arm")
    label_images: int = Field(2000, ge=0, description="Further train images that may be run to check their labels")
    label_pictures: int = Field(12, ge=0, description="Pictures of the likeliest label mistakes")
    min_heat_over_chance: float = Field(1.0, ge=0, description="Fail if the boxes surely get less heat than this")
    max_survival: float = Field(0.3, ge=0, le=1, description="Fail if surely more detections outlast their animal")
    max_following: float = Field(0.2, ge=0, le=1, description="Fail if surely more moved animals change species")

    def layer_of(self, arm: str) -> str | None:
        layer = self.layer.get(arm) if isinstance(self.layer, dict) else self.layer
        return None if layer is None else str(layer)
