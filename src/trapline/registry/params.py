"""Settings of the register and promote stages."""

from pydantic import Field

from trapline.section import Section


class RegisterParams(Section):
    name: str = Field(
        "trapline",
        pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$",
        description="The model's name in MLflow; each project on a server needs its own",
    )
    project: str = Field(
        "",
        pattern=r"^[A-Za-z0-9_.-]{0,64}$",
        description="Marks that name as this project's. `trapline run` fills it in when real data arrives",
    )


class PromoteParams(Section):
    enabled: bool = Field(True, description="false registers versions and leaves the champion alone")
    floor: float = Field(0.1, ge=0, le=1, description="The score over chance that a first champion needs")
    margin: float = Field(0.02, ge=0, le=1, description="The score that a model with new data or species may lose")
    min_gain: float = Field(0.0, ge=0, le=1, description="Any other model must gain more score than this")
    max_class_loss: float = Field(
        0.5, ge=0, le=1, description="The share of its AP that a class with ten val labels may lose"
    )
