"""The settings of a Frigate server."""

from typing import Annotated, Self, cast

from pydantic import ConfigDict, Field, ValidationInfo, field_validator, model_validator

from stream_pca.settings.fields import CommaSeparated, TopicPrefix, defer_unset_variable
from stream_pca.settings.secrets import Secret, SecretUrl, UnresolvedSecret, UrlParts, split_url
from stream_pca.settings.section import LocalPath, Section

FRIGATE_SOURCE = "frigate"
"""The source name of the health events. A sighting has the name of Frigate's camera."""

_SCHEMES_BY_KEY = {"url": ("http", "https"), "mqtt": ("mqtt", "mqtts")}
_Deferred = defer_unset_variable("frigate")


class FrigateSettings(Section):
    """A Frigate server, and the broker to which it publishes."""

    model_config = ConfigDict(hide_input_in_errors=True)

    url: Annotated[SecretUrl, _Deferred]
    mqtt: Annotated[SecretUrl, _Deferred]
    topic_prefix: TopicPrefix = "frigate"
    user: Annotated[Secret, _Deferred] | None = None
    password: Annotated[Secret, _Deferred] | None = None
    cameras: Annotated[frozenset[str], Field(min_length=1), CommaSeparated] | None = None
    """None selects every camera."""
    verify_tls: bool = True
    """Applies to `url` only."""
    ca_file: LocalPath | None = None
    """CA certificates that replace the system's trust store, for `url` and `mqtt`."""
    write_sub_labels: bool = True
    max_attempts: int = Field(default=15, ge=2, le=100)
    """The limit on the snapshot requests for one object."""
    timeout_s: float = Field(default=10.0, gt=0)

    @field_validator("url", "mqtt")
    @classmethod
    def _check_url(cls, url: SecretUrl, info: ValidationInfo) -> SecretUrl:
        if isinstance(url, UnresolvedSecret):
            return url
        parts, (plain, secure) = split_url(url.reveal()), _SCHEMES_BY_KEY[str(info.field_name)]
        if parts is None or parts.scheme not in (plain, secure):
            raise ValueError(f"the URL must begin with {plain}:// or {secure}://")
        if plain == "mqtt" and parts.path_and_query.strip("/"):
            raise ValueError("the URL cannot have a path; set topic_prefix instead")
        if "?" in parts.path_and_query:
            raise ValueError("the URL cannot have a query")
        return url

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if not self.topic_prefix:
            raise ValueError("topic_prefix cannot be empty")
        if (self.user is None) != (self.password is None):
            raise ValueError(
                "user and password must be set together; quote one that begins with punctuation"
            )
        return self

    @property
    def url_parts(self) -> UrlParts:
        """The unredacted `url`."""
        return cast(UrlParts, split_url(self.url.reveal()))

    @property
    def mqtt_parts(self) -> UrlParts:
        """The unredacted `mqtt`."""
        return cast(UrlParts, split_url(self.mqtt.reveal()))

    def check_variables(self) -> None:
        """Raise `UsageError` if a value references an unset environment variable."""
        for secret in filter(None, (self.url, self.mqtt, self.user, self.password)):
            secret.reveal()
