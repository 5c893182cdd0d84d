from contextlib import contextmanager

from stream_pca import Daemon, Recognizer, Settings


def run_to_completion(recognizer, *sources, **options):
    """Run a daemon on finite `sources`. Return the sighted names and the failure count."""
    with Daemon(recognizer, sources, **options) as daemon:
        names = [event.name for event in daemon.events() if event.kind == "sighting"]
    return names, daemon.failures


@contextmanager
def run_daemon(*sources, enroll=None, clock=None, **settings):
    options = {"clock": clock} if clock else {}
    with (
        Recognizer(settings=Settings(**settings), **options) as recognizer,
        Daemon(recognizer, sources or None, enroll=enroll) as daemon,
    ):
        yield daemon


def list_logged_events(recognizer, kind):
    return [event for event in recognizer.events(0, 10_000) if event.kind == kind]


def list_sighted_names(recognizer):
    return [event.name for event in list_logged_events(recognizer, "sighting")]
