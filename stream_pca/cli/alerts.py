"""The command that tests the alert receivers."""

from typing import Annotated

from typer import Argument

from stream_pca.cli.context import CommandContext


def send_test_alerts(
    context: CommandContext,
    key: Annotated[
        str | None, Argument(metavar="[KEY]", help="One receiver's key. The default is all.")
    ] = None,
) -> None:
    """Send a test alert to each receiver, and show the results.

    Example: stream-pca test-alerts --config config.yaml
    """
    from stream_pca.schemas.alerts import AlertTestOutput

    results = context.recognizer.send_test_alerts(key)
    rows = [
        (
            AlertTestOutput.from_record(each),
            (each.key, each.label, "delivered" if each.delivered else f"FAILED: {each.error}"),
        )
        for each in results
    ]
    context.output.print_table(("Key", "Receiver", "Result"), rows, "")
    context.output.has_failed |= not all(each.delivered for each in results)
