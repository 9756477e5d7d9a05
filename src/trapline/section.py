"""The base of every typed setting."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Settings that reject unknown keys. A field's description is its comment in `params.yaml`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
