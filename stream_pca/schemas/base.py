"""The base classes of all schemas other than events."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class OutputSchema(BaseModel):
    """A JSON object that the command prints or the HTTP API returns.

    A subclass copies each field from its record by name, in `from_record`, so renaming a field of
    the record does not change the JSON.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    def as_json(self) -> dict[str, Any]:
        """Return the JSON object."""
        return self.model_dump(mode="json")


class InputSchema(BaseModel):
    """The body or the query of a request. An unknown key is an error, since it may be a typo."""

    model_config = ConfigDict(extra="forbid")
