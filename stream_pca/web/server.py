"""The listening socket, and the server thread that runs beside the daemon."""

import ipaddress
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event
from urllib.parse import quote

import uvicorn

from stream_pca.daemon import Daemon
from stream_pca.daemon.loops import start_thread
from stream_pca.errors import StreamPCAError, UsageError
from stream_pca.web.app import create_app
from stream_pca.web.auth import Authenticator, resolve_token

LOOPBACK_HOST = "127.0.0.1"

GRACEFUL_SHUTDOWN_TIMEOUT_S = 0.3
"""Requests that are still running this long after a shutdown began are canceled."""

JOIN_TIMEOUT_S = 0.8
"""The server thread is then abandoned, which is safe because each store change is atomic."""

_ADDRESS_PATTERN = re.compile(
    r"(?:(?:\[(?P<ipv6>[^\]]+)\]|(?P<host>[^:\s]*)):)?(?P<port>[0-9]{1,5})"
)


class ListenError(StreamPCAError):
    """A well-formed address is in use or does not exist yet, so a later start can succeed."""


@dataclass(frozen=True)
class ServerInfo:
    """The addresses of a running server."""

    url: str
    greeting: str
    """A message with `url` and the location of the token. It is safe to log."""
    sign_in_url: str = field(repr=False)
    """Opens the page signed in. The token is in the fragment, which browsers never send."""


@contextmanager
def serve(
    daemon: Daemon, listen: str | socket.socket, token: str | None = None
) -> Iterator[ServerInfo]:
    """Serve the page and the API of a running daemon, until the context exits.

    Parameters
    ----------
    daemon : Daemon
    listen : str or socket
        `HOST:PORT`, or a port on the loopback address. Port 0 selects a free port. A socket must
        be the result of `open_listener`, and is closed on exit.
    token : str, optional
        The default is `STREAM_PCA_TOKEN`, or else the file `token` in the store's directory,
        which is created if it is absent.

    Yields
    ------
    ServerInfo

    Raises
    ------
    UsageError
        If `listen` is malformed, or the token is not printable ASCII.
    ListenError
        If the address cannot be bound.
    """
    with open_listener(listen) if isinstance(listen, str) else listen as listener:
        services, shutdown_event = daemon.recognizer.services, Event()
        token, token_location = resolve_token(services.store.directory, token)
        authenticator = Authenticator(token, services.clock, services.tokens)
        app = create_app(
            daemon,
            authenticator,
            services.status,
            services.clock,
            shutdown_event,
        )
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=GRACEFUL_SHUTDOWN_TIMEOUT_S,  # type: ignore[arg-type]
            access_log=False,  # URLs contain people's names. `SecurityMiddleware` logs exceptions.
            log_config=None,
            log_level="critical",
        )
        server, info = uvicorn.Server(config), _describe_server(listener, token, token_location)
        thread = start_thread("web", lambda: server.run([listener]))
        try:
            yield info
        finally:
            shutdown_event.set()
            server.should_exit = True
            thread.join(JOIN_TIMEOUT_S)


def open_listener(listen: str) -> socket.socket:
    """Bind `listen`. Raises `UsageError` if it is malformed, and `ListenError` if unavailable."""
    match = _ADDRESS_PATTERN.fullmatch(listen.strip())
    if not match or int(match["port"]) > 65535:
        raise UsageError(
            f"listen must be an address such as 127.0.0.1:8470 or :8470, got {listen!r}"
        )
    host = match["ipv6"] or match["host"] or LOOPBACK_HOST
    family = socket.AF_INET6 if match["ipv6"] else socket.AF_INET
    try:
        address = socket.getaddrinfo(host, match["port"], family, socket.SOCK_STREAM)[0][4]
        listener = socket.create_server(address, family=family)
    except UnicodeError:
        raise UsageError(f"cannot listen on {listen}: the host name is malformed") from None
    except socket.gaierror:
        raise ListenError(f"cannot listen on {listen}: the host name does not resolve") from None
    except OSError as error:
        # `os.strerror` has no text for Winsock codes. `create_server` appends the address.
        reason = str(error.strerror).partition(" (while attempting")[0]
        raise ListenError(f"cannot listen on {listen}: {reason}") from None
    # Connections inherit this option. Nagle's algorithm would delay each response body by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _describe_server(listener: socket.socket, token: str, token_location: str | None) -> ServerInfo:
    bound_host, port, *_ = listener.getsockname()
    address = ipaddress.ip_address(bound_host)
    if address.version == 6:
        host = "[::1]" if address.is_unspecified else f"[{address}]"
    else:
        host = LOOPBACK_HOST if address.is_unspecified else str(address)
    url = f"http://{host}:{port}"
    greeting = f"The page is at {url}"
    if token_location:
        greeting += f"\nSign in with the token in {token_location}"
    if not address.is_loopback:
        greeting += (
            f"\nThe server listens on {address} without TLS. "
            "On an untrusted network, put an HTTPS reverse proxy in front of it."
        )
    return ServerInfo(url, greeting, f"{url}/#token={quote(token, safe='')}")
