"""The command that reports who was present on which day."""

from stream_pca.cli.context import CommandContext
from stream_pca.cli.parameters import AsCsv, NameFilter, SinceTime, UntilTime


def show_attendance(
    context: CommandContext,
    since: SinceTime = None,
    until: UntilTime = None,
    name: NameFilter = None,
    as_csv: AsCsv = False,
) -> None:
    """List when each person was first and last seen, day by day.

    Examples:
      stream-pca attendance --since 7d
      stream-pca attendance --since 2027-01-01 --until 2027-02-01 --csv > january.csv
    """
    from stream_pca.schemas.attendance import AttendanceSchema

    if as_csv:
        context.output.print_csv(
            [context.recognizer.export_attendance_csv(since, until, name=name)]
        )
        return
    rows = (
        (
            AttendanceSchema.from_record(row),
            (
                row.date,
                row.name,
                row.first_seen.time().isoformat("seconds"),
                row.last_seen.time().isoformat("seconds"),
                row.visit_count,
            ),
        )
        for row in context.recognizer.get_attendance(since, until, name=name)
    )
    headings = ("Date", "Name", "First seen", "Last seen", "Visits")
    context.output.print_table(headings, rows, "No enrolled person was seen.")
