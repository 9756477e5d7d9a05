"""Settings of the training loop and its store."""

from pydantic import Field

from trapline.section import Section


class TrainParams(Section):
    epochs: int | None = Field(None, ge=1, description="Overrides every arm's own")
    pretrained: bool | str | None = Field(None, description="Overrides every arm's own")
    devices: int | None = Field(None, ge=1, description="GPUs, or CPU processes; null takes every GPU")


class StoreParams(Section):
    max_gb: float = Field(50, gt=0, description="Features and checkpoints kept between runs")
