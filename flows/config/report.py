"""The `[report]` section of the configuration."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, field_validator

Strengths = Annotated[list[Annotated[float, Field(gt=0, le=1000)]], Field(max_length=50)]


class ReportSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    shareable: bool = False
    """Write aggregates only: no traces, ids, paths, times or positions."""
    cross_validate: bool | None = None
    """By default, only if the held-out vehicles have too few crashes."""
    resamples: int = Field(1000, ge=100, le=10_000)
    faults: dict[str, Strengths] = {}
    """Strengths that replace a fault's defaults. An empty list omits the fault."""
    sweep_normals: int = Field(5000, ge=100)
    """The expected number of normal windows on which faults other than noise are tested."""
    screening_groups: int = Field(16, ge=2, le=1000)
    signatures: bool = True
    """Learn and show each level's shapelets. A shareable report never does."""
    seed: int = Field(0, ge=0, lt=2**32)
    device: str = "auto"

    @field_validator("faults")
    @classmethod
    def _validate_fault_names(cls, faults: dict[str, list[float]]) -> dict[str, list[float]]:
        for name in faults:
            from signals.faults import FAULTS  # loads torch, so only if there is a name to check

            if name not in FAULTS:
                raise ValueError(f"There is no fault {name!r}. Choose from {', '.join(FAULTS)}")
        return faults
