"""Appends alerts to a JSON Lines file."""

import os
import stat
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from threading import Lock

from stream_pca.errors import DeliveryError
from stream_pca.records.receivers import AlertImage
from stream_pca.sinks.base import NO_IMAGES, OutgoingEvent, Sink, encode_json


class JsonLinesSink(Sink):
    """Opens `path` for each batch, so that the file can be rotated or deleted at any time."""

    max_batch_size = 100
    """The events of a batch share one fsync and one cursor commit."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._write_lock = Lock()
        self._is_closed = False

    def send_events(
        self, events: Sequence[OutgoingEvent], images: Mapping[int, AlertImage] = NO_IMAGES
    ) -> None:
        lines = b"".join(encode_json(event.as_json()) + b"\n" for event in events)
        try:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with open(self._path, "a+b", opener=_open_private_file) as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode):
                    raise DeliveryError("the path is not a regular file")
                if sys.platform != "win32" and not status.st_size and status.st_uid == os.geteuid():
                    os.fchmod(file.fileno(), 0o600)  # `touch` or logrotate may have created it.
                # A crash or a full disk can leave a partial line, which must be terminated.
                file.seek(max(0, status.st_size - 1))
                if file.read(1) not in (b"", b"\n"):
                    lines = b"\n" + lines
                with self._write_lock:
                    if self._is_closed:
                        raise DeliveryError("the sink is closed")
                    file.write(lines)
                    file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise DeliveryError(f"cannot write the file: {error.strerror or error}") from None

    def close(self) -> None:
        with self._write_lock:
            self._is_closed = True


def _open_private_file(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
