"""Commands that identify or compare faces in photos, or run the daemon."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from stream_pca.cli import suspend_garbage_collection
from stream_pca.cli.context import CommandContext
from stream_pca.cli.formatting import format_event
from stream_pca.cli.parameters import ListenAddress, create_time_option
from stream_pca.cli.reload import SignalReloader
from stream_pca.errors import UsageError

if TYPE_CHECKING:
    from stream_pca.records.results import IdentifiedFace

DEFAULT_LISTEN_ADDRESS = "127.0.0.1:8470"


def identify_photos(
    context: CommandContext,
    paths: Annotated[
        list[Path],
        Argument(metavar="PATH", help="Photos, or directories of them.", readable=False),
    ],
) -> None:
    """Name the faces in photos. Nothing is stored.

    Example: stream-pca identify party.jpg holiday/
    """
    from stream_pca.schemas.identification import IdentificationSchema

    output = context.output
    for result in context.recognizer.identify_all(*paths):
        if result.error:
            output.print_error(f"{result.file}: {result.error}")
        if output.as_json or not result.error:
            faces = ", ".join(map(_format_face, result.faces)) or "no face"
            output.print_result(IdentificationSchema.from_record(result), f"{result.file}: {faces}")


def verify_photos(
    context: CommandContext,
    first_path: Annotated[Path, Argument(metavar="A", help="A photo.", readable=False)],
    second_path: Annotated[Path, Argument(metavar="B", help="Another photo.", readable=False)],
) -> None:
    """Decide whether two photos show the same person. Nothing is stored.

    It compares the largest face of each.

    Example: stream-pca verify passport.jpg visitor.jpg
    """
    from stream_pca.schemas.identification import VerificationSchema

    result = context.recognizer.verify_faces(first_path, second_path)
    decision = "match" if result.is_match else "no match"
    text = f"{decision} (score {result.score:.2f}, threshold {result.threshold:.2f})"
    context.output.print_result(VerificationSchema.from_record(result), text)


def watch_sources(
    context: CommandContext,
    sources: Annotated[
        list[str] | None,
        Argument(
            metavar="SOURCE",
            help="Videos, directories, camera URLs or webcam numbers, optionally as NAME=SOURCE.",
        ),
    ] = None,
    once: Annotated[
        bool, Option("--once", help="Process a directory's current files, and exit.")
    ] = False,
    enroll_directory: Annotated[
        Path | None,
        Option("--enroll", metavar="DIRECTORY", help="Enroll new files in DIRECTORY/NAME/."),
    ] = None,
    annotate_path: Annotated[
        Path | None,
        Option("--annotate", metavar="OUT.mp4", help="Write the video with boxes and names."),
    ] = None,
    listen_address: ListenAddress = None,
    start: Annotated[
        datetime | None, create_time_option("--start", "When the one video or photo was recorded.")
    ] = None,
) -> None:
    """Watch cameras, directories and videos, and report each visit.

    With no source, it watches those of the settings and the stored cameras. SIGHUP reloads the
    settings.

    Examples:
      stream-pca run clip.mp4 --annotate named.mp4
      stream-pca run 'door=rtsp://user:${DOOR_PASSWORD}@192.0.2.7/live'
      stream-pca run --config home.yaml
    """
    enroll_directory = enroll_directory or context.settings.enroll
    listen_address = listen_address or context.settings.web.listen
    has_configured = context.settings.sources or context.settings.frigate
    has_work = sources or has_configured or enroll_directory or listen_address
    if not (has_work or context.recognizer.list_source_settings()):
        raise UsageError("name a video, directory or camera, or list sources in the settings")
    daemon_options = {"enroll": enroll_directory, "once": once, "annotate": annotate_path}
    daemon_options["include_stored"] = bool(listen_address)  # The page can add cameras.
    _run_daemon(context, listen_address, sources or None, start=start, **daemon_options)


def serve_page(context: CommandContext, listen_address: ListenAddress = None) -> None:
    """Serve the web page and the API, without watching anything.

    Example: stream-pca serve --listen 127.0.0.1:8470
    """
    _run_daemon(
        context, listen_address or context.settings.web.listen or DEFAULT_LISTEN_ADDRESS, []
    )


@contextmanager
def handle_stop_signals(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` on SIGINT or SIGTERM, and restore the previous handlers on exit."""
    previous_handlers = {
        number: signal.signal(number, lambda *_: callback())
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


def _run_daemon(
    context: CommandContext, listen_address: str | None, sources: list[str] | None, **options: Any
) -> None:
    """Run a `Daemon` with `options` and print its events, until it ends or a signal arrives."""
    output = context.output
    with ExitStack() as stack:
        # Startup can take minutes if the store must be re-embedded, and is safe to interrupt.
        stack.enter_context(handle_stop_signals(lambda: sys.exit(0)))
        reloader = stack.enter_context(SignalReloader(context.config_path))
        with suspend_garbage_collection():
            from stream_pca.daemon import Daemon

        if listen_address:  # An invalid address or token must fail before a sighting is stored.
            from stream_pca.web import auth, server

            try:
                listener = stack.enter_context(server.open_listener(listen_address))
            except server.ListenError as error:
                if not context.recognizer.services.store.is_daemon_running():
                    raise
                message = f"{error}. `run` is already running on this store"
                raise server.ListenError(message) from None
            auth.resolve_token(context.recognizer.services.store.directory)
        daemon = stack.enter_context(Daemon(context.recognizer, sources, **options))
        stack.enter_context(handle_stop_signals(daemon.stop))
        reloader.start(daemon)
        if listen_address:
            output.print_message(stack.enter_context(server.serve(daemon, listener)).greeting)
        for event in daemon.events():
            output.print_result(event, format_event(event))
    # A stop by signal is a success, regardless of files that failed earlier in a long run.
    has_failures = bool(daemon.failures or daemon.undelivered_alerts) and not daemon.was_stopped
    output.has_failed = has_failures or bool(daemon.lost_sightings)


def _format_face(face: "IdentifiedFace") -> str:
    if face.name:
        return f"{face.name} ({face.score:.2f})"
    return f"stranger (nearest {face.nearest}, {face.score:.2f})" if face.nearest else "stranger"
