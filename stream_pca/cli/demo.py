"""The command that runs the demo."""

import secrets
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Annotated

from typer import Option

from stream_pca.cli.context import CommandContext
from stream_pca.cli.formatting import format_event
from stream_pca.cli.parameters import ListenAddress
from stream_pca.cli.recognition import handle_stop_signals

if TYPE_CHECKING:
    from socket import socket

    from stream_pca.recognizer import Recognizer

EPHEMERAL_ADDRESS = "127.0.0.1:0"
"""Port 0 selects a free port, so the demo can run beside a daemon."""


def run_demo(
    context: CommandContext,
    parent_directory: Annotated[
        Path,
        Option("--folder", metavar="DIRECTORY", help="Where to create stream-pca-demo/."),
    ] = Path(),
    serve_live: Annotated[
        bool, Option("--serve", help="Then play the scene live, and open the web page on it.")
    ] = False,
    listen_address: ListenAddress = None,
) -> None:
    """Run the whole pipeline on synthetic faces, without your store and settings.

    Examples:
      stream-pca demo
      stream-pca demo --serve
    """
    from stream_pca.demo import create_output_directory, open_recognizer, run_scenario

    listener = None
    if serve_live or listen_address:  # An unusable address must fail before anything is created.
        from stream_pca.web.server import open_listener

        listener = open_listener(listen_address or EPHEMERAL_ADDRESS)
        context.resources.enter_context(listener)
    directory = create_output_directory(parent_directory)
    recognizer = open_recognizer(
        directory, executor=context.executor, progress=context.output.report_progress
    )
    context.resources.enter_context(recognizer)
    for step in run_scenario(recognizer, directory):
        context.output.print_result(step.to_schema(), step.message)
    if listener:
        _serve_live_scene(context, recognizer, listener)


def _serve_live_scene(
    context: CommandContext, recognizer: "Recognizer", listener: "socket"
) -> None:
    import webbrowser

    from stream_pca.daemon import Daemon
    from stream_pca.demo import SOURCE_NAME, serve_camera
    from stream_pca.schemas.command_results import DemoServerOutput
    from stream_pca.web import serve

    camera_url = context.resources.enter_context(serve_camera())
    daemon = Daemon(recognizer, [f"{SOURCE_NAME}={camera_url}"])
    token = secrets.token_urlsafe()
    with daemon, handle_stop_signals(daemon.stop), serve(daemon, listener, token) as server:
        url = server.sign_in_url
        text = f"\nThe scene is live until you press Ctrl+C. Try naming the stranger at\n{url}\n"
        context.output.print_result(DemoServerOutput(url=server.url, sign_in_url=url), text)
        # With some browsers, webbrowser.open blocks until the browser exits.
        Thread(target=webbrowser.open, args=(url,), name="browser", daemon=True).start()
        for event in daemon.events():
            context.output.print_result(event, format_event(event))
