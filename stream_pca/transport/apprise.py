"""A client of one Apprise service, with a deadline and without secrets in logs or errors.

Apprise reports a failure as False, and logs its cause together with tokens, topics and addresses.
The log records of a call are therefore intercepted, and only a status or an error type is kept.
"""

import logging
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from smtplib import SMTPResponseException

from apprise import Apprise, AppriseAsset, AppriseAttachment, NotifyBase, NotifyFormat, NotifyType
from apprise.attachment.memory import AttachMemory

from stream_pca.errors import DeliveryError, UsageError
from stream_pca.settings.secrets import Secret
from stream_pca.transport.network import DeliveryTimeoutError, translate_network_error

_LOGGER_NAMES = (
    "apprise",
    "urllib3.connection",
    "urllib3.connectionpool",
    "urllib3.poolmanager",
    "urllib3.util.retry",
)
"""The loggers whose records contain a URL."""

_HTTP_STATUS = re.compile(r"\berror=([1-5]\d\d)")
"""How most plugins log a response. ntfy's five-digit codes begin with the status."""
_PUBLIC_NTFY_URL = re.compile(
    r"\w+://(([^/?]*@)?ntfy\.sh/.*|[\w-]+/?(\?.*)?)|.*[?&]mode=cloud(&.*)?", re.IGNORECASE
)
_ESCAPE_HINT = "In a password, write / as %2F and ? as %3F, or use ${NAME} in the settings file"


class ServiceStatusError(DeliveryError):
    """The service responded with the HTTP status `status`."""

    def __init__(self, status: int) -> None:
        super().__init__(f"the service responded with HTTP status {status}")
        self.status = status


@dataclass
class _Outcome:
    is_delivered: bool = False
    is_finished: bool = False
    status: int | None = None
    exception: BaseException | None = None


_current_outcome: ContextVar[_Outcome | None] = ContextVar("apprise_outcome", default=None)


class AppriseClient:
    """Sends one notification at a time. The constructor performs no network I/O.

    Parameters
    ----------
    url : Secret
    timeout_s : float
        The limit on the duration of one notification.
    ca_file : Path or None
        CA certificates for a service that uses HTTPS.

    Raises
    ------
    UsageError
        If Apprise does not accept `url`.
    """

    def __init__(self, url: Secret, timeout_s: float, ca_file: Path | None) -> None:
        # With the default masks, a notification would link to icons on github.com.
        asset = AppriseAsset(
            app_id="Stream PCA", app_desc="Stream PCA", image_url_mask="", image_url_logo=""
        )
        with _intercept_logs(_Outcome()):
            service = Apprise.instantiate(url.reveal(), asset=asset)
        if service is None:
            raise UsageError(
                f"apprise={url} names no available service, or lacks a part that the service "
                f"requires; see the URL formats in Apprise's documentation. {_ESCAPE_HINT}"
            )
        _check_ntfy_destination(service, url)
        service.socket_connect_timeout = service.socket_read_timeout = timeout_s
        if ca_file:
            service.verify_certificate = str(ca_file)  # type: ignore[assignment]
        self._service, self._timeout_s = service, timeout_s
        self._condition = threading.Condition()
        self._outcome = _Outcome(is_finished=True)
        self._is_closed = False

    def send_notification(self, title: str, body: str, severity: str, jpeg: bytes | None) -> None:
        """Send plain text, which Apprise escapes for a service that expects HTML or Markdown.

        Raises
        ------
        DeliveryError
            If the service does not confirm within `timeout_s`, or the client is closed.
        """
        self._wait_for_outcome()  # A call that timed out may still be using the plugin.
        outcome = self._outcome = _Outcome()
        # Apprise cannot be interrupted, and its own thread pool would delay the process's exit.
        arguments = outcome, title, body, severity, jpeg
        threading.Thread(target=self._notify, args=arguments, name="apprise", daemon=True).start()
        self._wait_for_outcome()
        if not outcome.is_delivered:
            raise self._create_error(outcome)

    def close(self) -> None:
        """End a wait in another thread, and refuse further notifications."""
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()

    def _wait_for_outcome(self) -> None:
        # An attachment and its text can be two requests, each after the plugin's rate limit pause.
        timeout_s = self._timeout_s + 2 * self._service.request_rate_per_sec
        with self._condition:
            if not self._condition.wait_for(
                lambda: self._outcome.is_finished or self._is_closed, timeout_s
            ):
                raise DeliveryTimeoutError(self._timeout_s)
        if self._is_closed:
            raise DeliveryError("the Apprise client is closed")

    def _notify(
        self, outcome: _Outcome, title: str, body: str, severity: str, jpeg: bytes | None
    ) -> None:
        try:
            with _intercept_logs(outcome):
                attachments = None
                if jpeg and self._service.attachment_support:
                    attachments = AppriseAttachment(asset=self._service.asset)
                    attachments.add(AttachMemory(jpeg, "image.jpg", "image/jpeg"))
                outcome.is_delivered = self._service.notify(
                    body=body,
                    title=title,
                    notify_type=NotifyType(severity),
                    body_format=NotifyFormat.TEXT,
                    attach=attachments,
                )
        except Exception as error:  # `threading.excepthook` would print its message.
            outcome.exception = error
        finally:
            with self._condition:
                outcome.is_finished = True
                self._condition.notify_all()

    def _create_error(self, outcome: _Outcome) -> DeliveryError:
        if outcome.status:
            return ServiceStatusError(outcome.status)
        causes, cause = [], outcome.exception
        while cause is not None and cause not in causes:
            causes.append(cause)
            cause = cause.__cause__ or cause.__context__
        for cause in reversed(causes):  # `requests` wraps the socket's error several times.
            if isinstance(cause, SMTPResponseException):
                return DeliveryError(f"the mail server responded with SMTP code {cause.smtp_code}")
            if isinstance(cause, OSError):
                return translate_network_error(cause, self._timeout_s)
        return DeliveryError(f"{self._service.service_name} did not accept the notification")


def _check_ntfy_destination(service: NotifyBase, url: Secret) -> None:
    """Apprise publishes to the public ntfy.sh whenever it cannot parse the host of an ntfy URL."""
    if str(service.service_name) != "ntfy":
        return
    is_misread = vars(service)["mode"] == "cloud" and not _PUBLIC_NTFY_URL.fullmatch(url.reveal())
    if is_misread or not vars(service)["topics"]:
        raise UsageError(
            f"apprise={url} has no valid host or topic. Write ntfys://TOPIC for the public "
            f"ntfy.sh, or ntfys://HOST/TOPIC for your own server. {_ESCAPE_HINT}"
        )


@contextmanager
def _intercept_logs(outcome: _Outcome) -> Iterator[None]:
    """Divert this thread's records to `outcome`. Other users of the loggers are unaffected."""
    for name in _LOGGER_NAMES:
        logging.getLogger(name).addFilter(_filter_record)  # Adding it again has no effect.
    token = _current_outcome.set(outcome)
    try:
        yield
    finally:
        _current_outcome.reset(token)


def _filter_record(record: logging.LogRecord) -> bool:
    if (outcome := _current_outcome.get()) is None:
        return True
    if record.levelno >= logging.WARNING:
        outcome.exception = sys.exception() or outcome.exception
        if match := _HTTP_STATUS.search(record.getMessage()):
            outcome.status = int(match[1])
    return False
