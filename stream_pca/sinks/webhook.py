"""Sends each alert as an HTTP POST."""

import logging
import time
from base64 import b64encode
from collections.abc import Mapping, Sequence
from http import HTTPStatus

from stream_pca.errors import DeliveryError
from stream_pca.records.receivers import AlertImage
from stream_pca.settings.alerts import AlertSettings
from stream_pca.sinks.base import (
    EVENT_REJECTION_STATUSES,
    NO_IMAGES,
    OutgoingEvent,
    RejectedEventError,
    RetryLaterError,
    Sink,
    encode_json,
)
from stream_pca.transport.backoff import parse_retry_after
from stream_pca.transport.http import HttpClient

log = logging.getLogger(__name__)

_DEFAULT_HEADERS = {"Content-Type": b"application/json", "User-Agent": b"stream-pca"}


class WebhookSink(Sink):
    """Only a 2xx status counts as delivery."""

    def __init__(self, alert: AlertSettings) -> None:
        self._client = HttpClient(alert.url, alert.timeout_s, alert.ca_file)
        self._label = alert.label
        self._headers = _DEFAULT_HEADERS | {
            name.title(): value.reveal().strip().encode() for name, value in alert.headers.items()
        }

    def send_events(
        self, events: Sequence[OutgoingEvent], images: Mapping[int, AlertImage] = NO_IMAGES
    ) -> None:
        for event in events:
            headers = self._headers | {"X-Event-Id": str(event.id).encode()}
            payload = event.as_json()
            image = images.get(event.id)
            image_fields = {"image_base64": b64encode(image.jpeg).decode()} if image else {}
            response = self._client.post_body(encode_json(payload | image_fields), headers)
            if image and response.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                log.warning(
                    "%s: HTTP status 413; sending event %d without its image", self._label, event.id
                )
                response = self._client.post_body(encode_json(payload), headers)
            _check_status(response.status, response.headers.get("Retry-After"))

    def close(self) -> None:
        self._client.close()


def _check_status(status: int, retry_after: str | None) -> None:
    if 200 <= status < 300:
        return
    if 300 <= status < 400:
        raise DeliveryError(f"HTTP status {status} is a redirect; set webhook to the final URL")
    # With Retry-After, even 413 is temporary (RFC 9110, section 15.5.14).
    retry_after_s = parse_retry_after(retry_after, time.time())
    if status in EVENT_REJECTION_STATUSES and not (status == 413 and retry_after_s):
        raise RejectedEventError(f"the receiver rejected the event with HTTP status {status}")
    raise RetryLaterError(f"the receiver responded with HTTP status {status}", retry_after_s)
