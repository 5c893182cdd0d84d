"""The retry loop and the thread helpers of the daemon."""

import logging
from collections.abc import Callable
from threading import Event, Thread

from stream_pca.errors import StreamPCAError
from stream_pca.records.audit import DAEMON_ACTOR, use_actor
from stream_pca.transport.backoff import Backoff

log = logging.getLogger(__name__)

INITIAL_RETRY_DELAY_S, MAX_RETRY_DELAY_S = 0.25, 5.0


def run_periodically(
    name: str,
    step: Callable[[], bool | None],
    stop_event: Event,
    interval_s: float,
    *,
    should_give_up: Callable[[], bool] = lambda: False,
    max_delay_s: float = MAX_RETRY_DELAY_S,
) -> bool:
    """Call `step` at least once, until it returns True or `stop_event` is set.

    An exception is logged under `name`, unless it equals the previous one, and `step` is retried
    with exponential backoff up to `max_delay_s`.

    Returns
    -------
    bool
        False if `should_give_up` returned True after an exception.
    """
    backoff = Backoff(INITIAL_RETRY_DELAY_S, max_delay_s)
    last_error = None
    while True:
        try:
            if step():
                return True
            if last_error:
                log.info("%s works again", name)
            last_error, delay_s = None, interval_s
            backoff.reset_delay()
        except Exception as error:
            if last_error != repr(error):
                log_failure(name, error)
            if should_give_up():
                return False
            last_error, delay_s = repr(error), backoff.compute_next_delay()
        if stop_event.wait(delay_s):
            return True


def log_failure(name: str, error: Exception) -> None:
    """Log `error`, with a traceback unless it is a `StreamPCAError`."""
    log.error("%s: %s", name, error, exc_info=None if isinstance(error, StreamPCAError) else error)


def start_thread(name: str, target: Callable[[], object]) -> Thread:
    """Start a daemon thread. The process may exit without it, because store writes are atomic."""

    def run_target() -> None:
        with use_actor(DAEMON_ACTOR):
            target()

    thread = Thread(target=run_target, name=name, daemon=True)
    thread.start()
    return thread
