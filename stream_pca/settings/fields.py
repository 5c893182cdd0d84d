"""Field types and validators that several sections share."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidationError, WrapValidator

from stream_pca.settings.secrets import UnresolvedSecret, UnsetVariableError


def defer_unset_variable(subject: str) -> WrapValidator:
    """Return a validator with which only a command that uses `subject` needs its password."""

    def validate_secret(value: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(value)
        except ValidationError as error:
            cause = error.errors()[0].get("ctx", {}).get("error")
            if not isinstance(cause, UnsetVariableError):
                raise
            return UnresolvedSecret(cause, subject)

    return WrapValidator(validate_secret)


def _check_topic_prefix(topic: str) -> str:
    if re.search(r"[#+]|^\$", topic) or not topic.isprintable():
        raise ValueError(f"{topic!r} is not a valid MQTT topic prefix")
    return topic.rstrip("/")


OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str | dict) else value)
CommaSeparated = BeforeValidator(
    lambda value: re.split(r" *, *", value) if isinstance(value, str) else value
)
"""Like `OneOrMore`, for items that cannot contain a comma."""

TopicPrefix = Annotated[str, AfterValidator(_check_topic_prefix)]
