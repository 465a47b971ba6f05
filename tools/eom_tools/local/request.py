"""One call's settings, and what they ask of the prompt and the reply."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError

from eom_tools.local.schemas import describe_fields, object_parts
from eom_tools.local.tool_calls import call_opening, describe_tools

Temperature = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Request(BaseModel, frozen=True):
    """Settings meant for other providers are ignored, so code written for them still runs."""

    max_tokens: PositiveInt
    temperature: Temperature
    seed: NonNegativeInt | None
    stop: list[Annotated[str, Field(min_length=1)]] = []
    choices: Annotated[list[str], Field(min_length=1)] | None = None
    closed_schema: dict[str, Any] | None = None
    tools: list[dict[str, Any]] = []
    forced_tools: list[str] = []

    @classmethod
    def read(cls, settings: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            fault = error.errors()[0]
            raise ValueError(f"Bad {fault['loc'][0]} for LocalChatModel: {fault['msg']}.") from None

    @property
    def closed(self) -> bool:
        """Whether the whole reply is picked from known strings."""
        return bool(self.choices or self.closed_schema)

    @property
    def repeatable(self) -> bool:
        """Whether the same prompt always gets the same reply."""
        return not self.temperature or self.seed is not None

    def instructions(self, *, listed: bool) -> str:
        if self.closed_schema:
            return describe_fields(self.closed_schema)
        return describe_tools(self.tools, listed=listed) if self.tools else ""

    def opening(self, *, listed: bool) -> list[list[str]]:
        """The reply starts with one string from each of these lists."""
        if self.choices:
            return [self.choices]
        if self.closed_schema:
            return object_parts(self.closed_schema)
        forced = [tool for tool in self.tools if tool["function"]["name"] in self.forced_tools]
        return [[call_opening(tool, listed=listed) for tool in forced]] if forced else []
