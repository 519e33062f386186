"""Which moments a car sends home first. The platform writes these, and the car reads them."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from vehiclelogger.errors import FleetloopError, first_problem
from vehiclelogger.runs.manifest import Text

Trigger = Literal["disagreement", "takeover", "condition", "random"]

MAX_RULES = 32
MAX_MARGIN_S = 30
MAX_CLIP_S = 120
"""Overlapping clips are merged up to this length."""


class Rule(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    name: Annotated[Text, Field(min_length=1)]
    trigger: Trigger
    degrees: Annotated[float, Field(gt=0, le=720)] = 10
    """The disagreement, at the steering wheel. Where steering is normalised, per cent of full lock."""
    condition: Annotated[str, Field(max_length=1000)] = ""
    before_s: Annotated[float, Field(ge=0, le=MAX_MARGIN_S)] = 5
    after_s: Annotated[float, Field(ge=1, le=MAX_MARGIN_S)] = 5
    apart_s: Annotated[float, Field(ge=1, le=86_400)] = 60
    """The least driving between two of its moments."""
    mb_per_hour: Annotated[float, Field(gt=0, le=100_000)] = 100
    """The most that its clips may take in any hour of driving."""

    @model_validator(mode="after")
    def _has_its_condition(self) -> Self:
        if self.trigger == "condition" and not self.condition:
            raise ValueError("a rule on a signal condition needs the condition")
        return self


class Rules(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1
    rules: Annotated[tuple[Rule, ...], Field(max_length=MAX_RULES)] = ()


def parse_rules(content: bytes) -> tuple[Rule, ...]:
    try:
        return Rules.model_validate_json(content).rules
    except ValidationError as error:
        raise FleetloopError(
            f"The capture rules cannot be read ({first_problem(error)}). Upgrade the logger to the platform's release."
        ) from error
