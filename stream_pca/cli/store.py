"""Commands that describe, back up and restore the store."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from stream_pca.cli.context import CommandContext
from stream_pca.cli.formatting import format_local_time, format_table
from stream_pca.records.counts import format_count

if TYPE_CHECKING:
    from stream_pca.records.store import StoreStatus

ADVICE_WIDTH = 66
"""With the labels, the advice fits a terminal of 80 columns."""


def show_status(context: CommandContext) -> None:
    """Show the contents of the store, the match threshold and the daemon's state.

    Example: stream-pca status --data /var/lib/stream-pca
    """
    from stream_pca.schemas.status import StatusOutput

    status = context.recognizer.status()
    context.output.print_result(StatusOutput.from_record(status), _format_status(status))


def back_up_store(
    context: CommandContext,
    path: Annotated[Path, Argument(metavar="FILE", help="The copy to write.")],
) -> None:
    """Write a consistent copy of the store, also while it is in use.

    Example: stream-pca backup faces.backup
    """
    from stream_pca.schemas.command_results import BackupOutput

    context.recognizer.backup(path)
    text = f"Wrote {path}. It holds faces, so keep it private"
    context.output.print_result(BackupOutput(backup=str(path)), text)


def restore_store(
    context: CommandContext,
    path: Annotated[Path, Argument(metavar="FILE", help="A copy that `backup` wrote.")],
    overwrite: Annotated[
        bool, Option("--yes", "-y", "--force", help="Replace a store that is not empty.")
    ] = False,
) -> None:
    """Replace the store with a backup.

    Example: stream-pca restore faces.backup --data new-store/
    """
    from stream_pca.recognizer import Recognizer
    from stream_pca.schemas.command_results import RestoreOutput

    result = Recognizer.restore(path, context.data_directory, context.settings, overwrite=overwrite)
    text = f"Restored {path}"
    if forgotten_count := result.forgotten_count:
        text += f", without {format_count(forgotten_count, 'person', 'people')} forgotten since"
    restore_output = RestoreOutput(
        restored=str(path),
        forgotten_count=forgotten_count,
        erasures_known=result.erasures_known,
        dropped_token_count=result.dropped_token_count,
    )
    context.output.print_result(restore_output, text)
    if not result.erasures_known:
        advice = "note: if anyone was forgotten after this backup, `forget` them again"
        context.output.print_message(advice)
    if result.dropped_token_count:
        tokens = format_count(result.dropped_token_count, "named token")
        context.output.print_message(
            f"note: omitted {tokens}, which may have been revoked. See `stream-pca tokens create`"
        )


def _format_feature_rows(status: "StoreStatus") -> list[tuple[str, str]]:
    if status.is_feature_choice_pending:
        return [("Features", "auto: neural if the networks are available for the first image")]
    rows = [("Features", str(status.pipeline_config))]
    if advice := status.conversion_advice:
        rows += [("", line) for line in textwrap.wrap(f"{advice}.", ADVICE_WIDTH)]
        rows.append(("", "To convert the store, run: stream-pca rebuild --features neural"))
    return rows


def _format_status(status: "StoreStatus") -> str:
    generation, calibration, retention = status.generation, status.calibration, status.retention
    people = format_count(status.people, "person", "people")
    rows = [
        ("Store", f"{status.location} ({status.size_bytes / 1e6:,.1f} MB, format {status.format})"),
        *_format_feature_rows(status),
        ("Gallery", f"{people}, {format_count(status.faces, 'face')}"),
        ("Sightings", f"{status.sightings:,}"),
    ]
    if generation:
        built = f"{generation.id}, built {format_local_time(generation.created_at)}"
        waiting = format_count(status.waiting, "face")
        rows.append(("Generation", f"{built}; {waiting} pending for the next rebuild"))
    if calibration and calibration.threshold is not None:
        target = f"aimed at naming at most {calibration.false_name_rate * 100:g}% of strangers"
        rows.append(("Threshold", f"{calibration.threshold:.2f}, {target}"))
        rows.append(("Evidence", calibration.rests_on))
    periods = f"pictures {retention.faces_days:g} days, sightings {retention.sightings_days:g} days"
    rows.append(("Retention", periods))
    if retention.hold_reason:
        rows.append(("Expiry", f"SUSPENDED: {retention.hold_reason}"))
    rows += [("Damaged", str(crop)) for crop in status.damaged_crops]
    rows.append(("Daemon", "running" if status.daemon_running else "not running"))
    for name, error in status.cameras.items():
        rows.append(("Camera", f"{name}: {f'UNHEALTHY, {error}' if error else 'healthy'}"))
    for receiver in status.receivers:
        state = (
            f"{receiver.backlog:,} waiting, {receiver.failure_count:,} failed attempts, "
            f"{receiver.rejected_count:,} rejected, {receiver.lost_count:,} lost"
        )
        state += f"; FAILING, {receiver.error}" if receiver.error else ""
        state += "" if receiver.configured else "; not in the settings"
        rows.append(("Alerts", f"{receiver.label}: {state}"))
    if status.pending_erasures:
        advice = "Free disk space and run `stream-pca forget NAME --yes` again"
        rows.append(("Erasure", f"PENDING: deleted data is still in the store's files. {advice}"))
    return format_table(rows)
