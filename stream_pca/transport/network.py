"""TLS setup and error translation for the HTTP and MQTT clients."""

import socket
import ssl
from contextlib import suppress
from pathlib import Path

from stream_pca.errors import DeliveryError


class DeliveryTimeoutError(DeliveryError):
    """The server did not respond within `timeout_s`."""

    def __init__(self, timeout_s: float) -> None:
        super().__init__(f"no response within timeout_s={timeout_s:g}")


class UntrustedCertificateError(DeliveryError):
    """The server's certificate failed verification."""


def create_tls_context(ca_file: Path | None) -> ssl.SSLContext:
    """Return a client context that trusts `ca_file`, or else the system's trust store."""
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise DeliveryError(f"cannot load ca_file={ca_file}: {error.strerror}") from None


def translate_network_error(error: Exception, timeout_s: float) -> DeliveryError:
    """Convert `error`, omitting its message, which can quote the request."""
    if isinstance(error, TimeoutError):
        return DeliveryTimeoutError(timeout_s)
    if isinstance(error, ssl.SSLCertVerificationError):
        return UntrustedCertificateError(
            f"the server's certificate is not trusted ({error.verify_message}); see ca_file"
        )
    cause = getattr(error, "strerror", None) or type(error).__name__
    return DeliveryError(f"the connection failed: {cause}")


def shut_down_socket(connection: object) -> None:
    """Interrupt any thread that is blocked on `connection`, if that is an open socket."""
    if isinstance(connection, socket.socket):
        with suppress(OSError):  # SSLSocket.shutdown would discard the other thread's TLS state.
            socket.socket.shutdown(connection, socket.SHUT_RDWR)
