"""The threads and schedules around a `Recognizer`. This package has no recognition rules."""

from stream_pca.daemon.daemon import Daemon

__all__ = ["Daemon"]
