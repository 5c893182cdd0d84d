"""The `Sink` protocol, its errors and the payload encoding."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Protocol, TypeAlias

from stream_pca.errors import DeliveryError
from stream_pca.records.receivers import AlertImage, AlertSummary, SourceState
from stream_pca.schemas.alerts import AlertTestEvent
from stream_pca.schemas.events import Event

OutgoingEvent: TypeAlias = Event | AlertTestEvent

ImageLoader: TypeAlias = Callable[[int], AlertImage | None]
"""Returns the image of a sighting by its id, or None if that has expired or was erased."""

LastSeenMapping: TypeAlias = Mapping[int, tuple[float, str]]
"""By person id: when they were last in view, in seconds since the epoch, and at which source."""

NO_IMAGES: Mapping[int, AlertImage] = MappingProxyType({})

EVENT_REJECTION_STATUSES = frozenset({400, 409, 413, 422})
"""These refer to the request body. Any other status, such as 401, 403, 404 or 415, would be the
response to every event, so the backlog is kept until the receiver or the settings are corrected."""


class RejectedEventError(DeliveryError):
    """The receiver refuses this event permanently, and may accept the next one."""


class RetryLaterError(DeliveryError):
    """The receiver requests that the next attempt wait for `retry_after_s` seconds."""

    def __init__(self, message: str, retry_after_s: float) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class Sink(Protocol):
    """The client of one receiver. The caller filters and retries."""

    max_batch_size: int = 1
    """The limit on `events` in `send_events`. A batch succeeds or fails as a whole."""

    def send_events(
        self, events: Sequence[OutgoingEvent], images: Mapping[int, AlertImage] = NO_IMAGES
    ) -> None:
        """Return when the receiver has accepted `events`, in order. `images` is keyed by their ids.

        Raises
        ------
        DeliveryError
            On a failure or a timeout. The message contains no secret.
        """

    def send_summary(self, summary: AlertSummary) -> None:
        """Report events that were too old to send. Raises `DeliveryError` as `send_events` does."""
        return

    def announce_entities(
        self,
        names: Mapping[int, str],
        sources: Sequence[SourceState],
        *,
        selected_ids: Collection[int] | None = None,
        last_seen: LastSeenMapping | None = None,
        is_exclusive: bool = False,
    ) -> None:
        """Publish the current people and sources, if the receiver keeps such state.

        Raises `DeliveryError` as `send_events` does.

        Parameters
        ----------
        names : mapping of int to str
            All enrolled people, by id.
        sources : sequence of SourceState
        selected_ids : collection of int, optional
            The people who pass the `names` filter. The default is all.
        last_seen : LastSeenMapping, optional
            Replaces the states that the sent sightings have set.
        is_exclusive : bool, default=False
            Whether no other receiver has this destination. If so, state that the filter excludes
            is removed.
        """
        return

    def close(self) -> None:
        """Interrupt a call in another thread. Nothing is sent afterwards. Idempotent."""


def encode_json(message: Mapping[str, Any]) -> bytes:
    """Encode `message` on one line. Non-UTF-8 bytes of a file name become "?", for parsers."""
    return json.dumps(dict(message), ensure_ascii=False).encode(errors="replace")
