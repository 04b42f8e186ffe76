"""What the parts of a study have in common."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class Section(BaseModel):
    # The form labels each field with its title, so that is the key of study files.
    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, frozen=True, field_title_generator=lambda key, _: key
    )


class Interval(Section):
    low: float = Field(description="The lower end.")
    high: float = Field(description="The upper end.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.high <= self.low:
            raise ValueError(f"high ({self.high}) must be above low ({self.low})")
        return self
