"""Downloading a file from the Hugging Face hub within a time limit.

`hf_hub_download` has no such limit: it retries, and `HF_HUB_ETAG_TIMEOUT` overrides its timeout
argument. The hub client therefore supplies only the URL, the HTTP session and the offline mode.
"""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any, TypeAlias

MAX_DOWNLOAD_BYTES = 100_000_000
"""A download is buffered in memory. The largest default network has about 40 MB."""

_Message: TypeAlias = tuple[bytes, int] | Exception | None
"""A chunk with the announced size of the file, an error, or None at the end of the file."""


class DownloadError(Exception):
    """A download has failed. The message is the cause, without the URL."""


def check_hub_enabled() -> None:
    """Raise `DownloadError` if the hub client is in offline mode."""
    from huggingface_hub import constants

    if constants.HF_HUB_OFFLINE:
        raise DownloadError("HF_HUB_OFFLINE is set")


def download_file(
    repository: str,
    name: str,
    stall_timeout_s: float,
    deadline_s: float,
    progress: Callable[[int, int], None],
) -> bytes:
    """Return the contents of a public file. No token is sent.

    Parameters
    ----------
    repository, name : str
    stall_timeout_s : float
        The longest wait for the first or the next chunk.
    deadline_s : float
        The `time.monotonic` value by which the file must be complete. May be infinite.
    progress : callable
        Called on this thread with the received and the announced number of bytes.

    Raises
    ------
    DownloadError
        If the request fails, or exceeds a time limit or `MAX_DOWNLOAD_BYTES`.
    """
    from huggingface_hub import get_session, hf_hub_url

    url, headers = hf_hub_url(repository, name), {"Accept-Encoding": "identity"}

    def open_response() -> AbstractContextManager[Any]:
        return get_session().stream("GET", url, headers=headers, timeout=stall_timeout_s)

    # Socket timeouts bound neither name resolution nor headers that arrive byte by byte, so the
    # request runs on a thread that can be abandoned.
    messages: SimpleQueue[_Message] = SimpleQueue()
    cancel_event, content = Event(), bytearray()
    arguments = (open_response, messages, cancel_event)
    Thread(target=_receive_response, args=arguments, name="download", daemon=True).start()
    try:
        while message := _wait_for_chunk(messages, stall_timeout_s, deadline_s):
            chunk, announced_size = message
            content += chunk
            if len(content) > MAX_DOWNLOAD_BYTES:
                raise DownloadError(f"the response exceeds {MAX_DOWNLOAD_BYTES:,} bytes")
            progress(len(content), announced_size)
    finally:
        cancel_event.set()
        progress(1, 1)
    return bytes(content)


def _wait_for_chunk(
    messages: SimpleQueue[_Message], stall_timeout_s: float, deadline_s: float
) -> tuple[bytes, int] | None:
    timeout_s = min(stall_timeout_s, deadline_s - time.monotonic())
    try:
        message = messages.get(timeout=max(timeout_s, 0))
    except Empty:
        if timeout_s < stall_timeout_s:
            raise DownloadError("the download is too slow to finish in time") from None
        raise DownloadError(f"the hub sent nothing for {stall_timeout_s:g} s") from None
    if isinstance(message, DownloadError):
        raise message
    if isinstance(message, Exception):
        raise DownloadError(f"{type(message).__name__}: {message}".partition("\n")[0]) from message
    return message


def _receive_response(
    open_response: Callable[[], AbstractContextManager[Any]],
    messages: SimpleQueue[_Message],
    cancel_event: Event,
) -> None:
    try:
        with open_response() as response:
            if response.status_code != 200:
                raise DownloadError(f"the hub answered with HTTP status {response.status_code}")
            announced_size = int(response.headers.get("Content-Length", 0))
            for chunk in response.iter_bytes():
                if cancel_event.is_set():
                    return
                messages.put((chunk, announced_size))
        messages.put(None)
    except Exception as error:  # The hub client's HTTP library differs between its versions.
        messages.put(error)
