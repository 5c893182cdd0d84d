"""Commands that manage the alert receivers of the store."""

from typing import Annotated

from typer import Argument, Option

from stream_pca.cli.context import CommandContext


def list_receivers(context: CommandContext) -> None:
    """List the receivers of the settings and of the store, without their secrets.

    Example: stream-pca receivers list
    """
    from stream_pca.schemas.alerts import ReceiverDetailsOutput

    outputs = map(ReceiverDetailsOutput.from_details, context.recognizer.list_receivers())
    rows = []
    for each in outputs:  # Without an origin, the filter is unknown.
        options = (each.origin, ", ".join(each.only) or "all") if each.origin else ("-", "-")
        rows.append((each, (each.key, each.label, *options)))
    empty_message = "There is no receiver. Try: stream-pca receivers add apprise ntfys://TOPIC"
    context.output.print_table(("Key", "Receiver", "Origin", "Events"), rows, empty_message)


def add_receiver(
    context: CommandContext,
    kind: Annotated[str, Argument(metavar="KIND", help="apprise, webhook or mqtt.")],
    url: Annotated[str, Argument(metavar="URL", help="The destination.")],
    only: Annotated[
        list[str] | None,
        Option(metavar="EVENTS", help="strangers, known, drift, camera or rebuild. Repeatable."),
    ] = None,
    include_image: Annotated[
        bool | None,
        Option("--image/--no-image", help="Send pictures. The default only for apprise."),
    ] = None,
) -> None:
    """Store a receiver. A running daemon starts to deliver to it.

    Example: stream-pca receivers add apprise ntfys://my-topic --only strangers
    """
    from stream_pca.schemas.alerts import ReceiverDetailsOutput

    details = context.recognizer.add_receiver(
        kind, url, only=only or None, include_image=include_image
    )
    text = f"Added the receiver {details.status.key}: {details.status.label}"
    context.output.print_result(ReceiverDetailsOutput.from_details(details), text)


def remove_receiver(
    context: CommandContext,
    key: Annotated[str, Argument(metavar="KEY", help="The key that `receivers list` shows.")],
) -> None:
    """Remove a stored receiver, and discard the alerts that wait for it.

    Example: stream-pca receivers remove apprise-3fa2c41d9b07
    """
    from stream_pca.schemas.alerts import RemovedReceiverOutput

    context.recognizer.remove_receiver(key)
    context.output.print_result(RemovedReceiverOutput(removed=key), f"Removed the receiver {key}")
