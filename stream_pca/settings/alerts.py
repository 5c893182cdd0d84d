"""The settings of one alert receiver: its destination and its filter."""

import re
from hashlib import sha256
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from stream_pca.errors import UsageError
from stream_pca.records.names import fold_name, normalize_name
from stream_pca.records.receivers import Receiver
from stream_pca.settings.apprise_url import AppriseUrl
from stream_pca.settings.fields import CommaSeparated, OneOrMore, TopicPrefix, defer_unset_variable
from stream_pca.settings.secrets import (
    Secret,
    SecretUrl,
    UnresolvedSecret,
    UrlParts,
    split_url,
)
from stream_pca.settings.section import LocalPath, Section

AlertKind: TypeAlias = Literal["strangers", "known", "drift", "camera", "rebuild"]

_SCHEMES_BY_KIND = {"webhook": ("http", "https"), "mqtt": ("mqtt", "mqtts")}
_REQUIRED_KIND_BY_KEY = {"headers": "webhook", "topic": "mqtt", "discovery_prefix": "mqtt"}

DEFAULT_NOTIFICATION_KINDS: frozenset[AlertKind] = frozenset(
    {"strangers", "known", "drift", "camera"}
)
"""The default `only` of an Apprise receiver. Rebuilds happen daily, and need no action."""

DEFAULT_NOTIFICATION_MAX_AGE_S = 900.0
"""The default `max_age_s` of an Apprise receiver. It allows for a recorder's upload delay."""


class WebhookUrl(SecretUrl):
    """`redacted` also omits the path, which is often the secret."""

    def __init__(self, template: str) -> None:
        super().__init__(template)
        parts = split_url(self.reveal())
        self.redacted = f"{parts.scheme}://{parts.host}" if parts else "***"


def _normalize_filter_name(name: str) -> str:
    try:
        return normalize_name(name)
    except UsageError as error:
        raise ValueError(str(error)) from None


_PersonName = Annotated[str, AfterValidator(_normalize_filter_name)]
_Deferred = defer_unset_variable("an alert")


class AlertSettings(Section):
    """One receiver. Exactly one of `file`, `webhook`, `mqtt` and `apprise` is required."""

    model_config = ConfigDict(hide_input_in_errors=True)

    file: LocalPath | None = None
    webhook: Annotated[WebhookUrl, _Deferred] | None = None
    mqtt: Annotated[SecretUrl, _Deferred] | None = None
    apprise: Annotated[AppriseUrl, _Deferred] | None = None

    only: Annotated[frozenset[AlertKind], Field(min_length=1), CommaSeparated] | None = None
    sources: Annotated[frozenset[str], Field(min_length=1), OneOrMore] | None = None
    names: Annotated[frozenset[_PersonName], Field(min_length=1), OneOrMore] | None = None
    """The enrolled people whose sightings pass. With it, `only` defaults to "known"."""
    max_age_s: float | None = Field(default=None, gt=0)
    """See `age_limit_s`."""
    include_image: bool | None = None
    """See `sends_images`."""

    headers: dict[str, Annotated[Secret, _Deferred]] = Field(default_factory=dict)
    topic: TopicPrefix = "stream-pca"
    discovery_prefix: TopicPrefix = "homeassistant"
    """An empty prefix disables Home Assistant discovery."""
    ca_file: LocalPath | None = None
    """CA certificates that replace the system's trust store."""
    timeout_s: float = Field(default=10.0, gt=0)

    @model_validator(mode="before")
    @classmethod
    def _reject_bare_destination(cls, values: Any) -> Any:
        if isinstance(values, str):
            raise ValueError("put apprise:, webhook:, mqtt: or file: before the destination")
        return values

    @field_validator("apprise", mode="before")
    @classmethod
    def _reject_url_list(cls, url: Any) -> Any:
        if isinstance(url, list):
            raise ValueError("apprise takes one URL; add an entry to alerts for each URL")
        return url

    @field_validator("headers")
    @classmethod
    def _check_headers(cls, headers: dict[str, Secret]) -> dict[str, Secret]:
        for name, value in headers.items():
            if not re.fullmatch(r"[\w-]+", name, re.ASCII):
                raise ValueError("a header name may contain only letters, digits and dashes")
            if not isinstance(value, UnresolvedSecret) and not value.reveal().strip().isprintable():
                raise ValueError(f"the value of header {name} must be one line of text")
        return headers

    @model_validator(mode="after")
    def _check_destination(self) -> Self:
        destinations = self.file, self.webhook, self.mqtt, self.apprise
        if sum(value is not None for value in destinations) != 1:
            raise ValueError("each alert requires exactly one of file, webhook, mqtt and apprise")
        if self.file and self.include_image:
            raise ValueError("include_image does not apply to file, which forget cannot edit")
        if self.names and not self.matches_filter("known"):
            raise ValueError("names selects among known people, so only must include 'known'")
        for key, required_kind in _REQUIRED_KIND_BY_KEY.items():
            if key in self.model_fields_set and self.kind != required_kind:
                raise ValueError(f"{key} applies only to {required_kind}, not to {self.kind}")
        if not self.topic:
            raise ValueError("topic cannot be empty")
        if isinstance(self.webhook or self.mqtt, UnresolvedSecret):
            return self
        if self.kind in _SCHEMES_BY_KIND and self.url.scheme not in _SCHEMES_BY_KIND[self.kind]:
            plain, secure = _SCHEMES_BY_KIND[self.kind]
            raise ValueError(f"the {self.kind} URL must begin with {plain}:// or {secure}://")
        if self.mqtt and self.url.path_and_query.strip("/"):
            raise ValueError("the mqtt URL cannot have a path; set topic instead")
        return self

    @property
    def kind(self) -> Literal["file", "webhook", "mqtt", "apprise"]:
        """The key that specifies the destination."""
        if self.apprise:
            return "apprise"
        return "webhook" if self.webhook else "mqtt" if self.mqtt else "file"

    @property
    def event_kinds(self) -> frozenset[AlertKind] | None:
        """`only`, or else its default. None selects all kinds."""
        if self.only is None and self.names:
            return frozenset({"known"})
        return self.only or (DEFAULT_NOTIFICATION_KINDS if self.apprise else None)

    @property
    def age_limit_s(self) -> float | None:
        """`max_age_s`, or else its default. An event with an older `time` is not sent."""
        return self.max_age_s or (DEFAULT_NOTIFICATION_MAX_AGE_S if self.apprise else None)

    @property
    def sends_images(self) -> bool:
        """`include_image`, which defaults to true only for Apprise."""
        return bool(self.apprise) if self.include_image is None else self.include_image

    @property
    def url(self) -> UrlParts:
        """The unredacted, percent-encoded URL of the webhook or broker."""
        url = self.webhook or self.mqtt
        return (url and split_url(url.reveal())) or UrlParts("", "", "", "")

    @property
    def label(self) -> str:
        """The file path or the redacted URL, for log messages."""
        destination = self.file or self.webhook or self.mqtt or self.apprise
        is_unresolved = isinstance(destination, UnresolvedSecret)
        return f"the {self.kind} alert" if is_unresolved else str(destination)

    @property
    def key(self) -> str:
        """A stored digest of the destination and the filter, without credentials and headers."""
        names = sorted(set(map(fold_name, self.names or ())))
        # The key of a receiver without `names` is a released format.
        return self._compute_digest(sorted(self.only or ()), sorted(self.sources or ()), *names)

    def check_variables(self) -> None:
        """Raise `UsageError` if the URL or a header references an unset environment variable."""
        for secret in filter(None, (self.webhook, self.mqtt, self.apprise, *self.headers.values())):
            secret.reveal()

    def describe_receiver(self) -> Receiver:
        """Return the record that is stored for this entry. It contains no secret."""
        filters = (
            tuple(sorted(each or ())) for each in (self.event_kinds, self.sources, self.names)
        )
        return Receiver(self.key, self.kind, self.label, self._compute_digest(), *filters)

    def matches_filter(self, kind: str, source: str | None = None) -> bool:
        """Return whether `kind` passes `only` and `source` passes `sources`.

        An event without a source passes any `sources`.
        """
        kinds = self.event_kinds
        return (kinds is None or kind in kinds) and (
            self.sources is None or source is None or source in self.sources
        )

    def _compute_digest(self, *filters: object) -> str:
        address: object
        if self.file:
            address = self.file.absolute()
        elif self.apprise:
            self.apprise.reveal()  # Raises `UsageError` for an unset variable, as `url` does.
            address = self.apprise.address
        else:
            address = self.url.host, self.url.path_and_query, self.topic
        identity = ascii((str(address), *filters))
        return f"{self.kind}-{sha256(identity.encode()).hexdigest()[:12]}"
