"""Sends each alert as a readable notification, through Apprise."""

import logging
from collections.abc import Callable, Mapping, Sequence

from stream_pca.records.receivers import AlertImage, AlertSummary
from stream_pca.settings.alerts import AlertSettings
from stream_pca.settings.secrets import Secret
from stream_pca.sinks.base import (
    EVENT_REJECTION_STATUSES,
    NO_IMAGES,
    OutgoingEvent,
    RejectedEventError,
    Sink,
)
from stream_pca.sinks.messages import Message, format_event, format_summary
from stream_pca.transport.apprise import AppriseClient, ServiceStatusError

log = logging.getLogger(__name__)

_IMAGE_REJECTION_STATUSES = EVENT_REJECTION_STATUSES | {415}
"""For example, an ntfy server without an attachment cache responds with 400."""


class AppriseSink(Sink):
    """If the service refuses the image, the text is sent without it.

    The constructor raises `UsageError` if Apprise does not accept `url`.
    """

    def __init__(self, url: Secret, alert: AlertSettings, clock: Callable[[], float]) -> None:
        self._client = AppriseClient(url, alert.timeout_s, alert.ca_file)
        self._label, self._clock = alert.label, clock
        self._has_logged_image_rejection = False

    def send_events(
        self, events: Sequence[OutgoingEvent], images: Mapping[int, AlertImage] = NO_IMAGES
    ) -> None:
        for event in events:
            image = images.get(event.id)
            self._send_message(format_event(event, self._clock()), image.jpeg if image else None)

    def send_summary(self, summary: AlertSummary) -> None:
        self._send_message(format_summary(summary, self._clock()), None)

    def close(self) -> None:
        self._client.close()

    def _send_message(self, message: Message, jpeg: bytes | None) -> None:
        try:
            self._client.send_notification(*message, jpeg)
        except ServiceStatusError as error:
            if jpeg and error.status in _IMAGE_REJECTION_STATUSES:
                self._send_message(message, None)
                if not self._has_logged_image_rejection:
                    log.warning(
                        "%s: only the text was accepted; with the image, %s", self._label, error
                    )
                self._has_logged_image_rejection = True
            elif error.status in EVENT_REJECTION_STATUSES:
                raise RejectedEventError(str(error)) from None
            else:
                raise
