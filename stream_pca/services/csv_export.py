"""Sightings and attendance as CSV that is safe to open in a spreadsheet."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, tzinfo
from functools import lru_cache
from io import StringIO

from stream_pca.records.audit import AuditAction
from stream_pca.records.names import normalize_name
from stream_pca.records.sightings import SightingFilter
from stream_pca.records.times import format_iso_times, load_time_zone
from stream_pca.services.attendance import AttendanceService
from stream_pca.services.audit import try_record_action
from stream_pca.services.sightings import resolve_filter
from stream_pca.storage import Store, Transaction
from stream_pca.storage.repositories.sighting_log import SightingColumns

SIGHTING_COLUMNS = ("id", "time", "source", "name", "score", "file", "offset_s", "unclear")
ATTENDANCE_COLUMNS = ("date", "name", "first_seen", "last_seen", "visit_count")

_QUOTED_CHARACTERS = re.compile(r'[",\n]')
_FORMULA_PREFIXES = tuple("=+-@＝＋－＠")  # noqa: RUF001


@dataclass(frozen=True, eq=False)
class CsvExportService:
    """Each export is recorded in the audit log before any data is returned, if it is writable."""

    store: Store
    attendance: AttendanceService
    page_size: int = 5000
    """The number of sightings per read transaction and per chunk of text."""

    def export_sightings(
        self, sighting_filter: SightingFilter, limit: int | None, time_zone: str | tzinfo | None
    ) -> Iterator[str]:
        """Return the chunks of the CSV, in constant memory. Argument errors are raised at once."""
        zone = load_time_zone(time_zone)
        with self.store.read() as tx:
            sighting_filter = resolve_filter(tx, sighting_filter)
            tx.sighting_log.read_columns(sighting_filter, 0)  # validates the time range
        try_record_action(self.store, AuditAction.EXPORT_SIGHTINGS, sighting_filter.person_id)
        return self._iterate_chunks(sighting_filter, math.inf if limit is None else limit, zone)

    def export_attendance(
        self,
        since: date | None,
        until: date | None,
        name: str | None,
        time_zone: str | tzinfo | None,
    ) -> str:
        """Return the CSV of `AttendanceService.get_attendance`."""
        rows = self.attendance.get_attendance(since, until, name, time_zone)
        with self.store.read() as tx:
            person_id = None if name is None else tx.people.get_id(normalize_name(name))
        try_record_action(self.store, AuditAction.EXPORT_ATTENDANCE, person_id, row_count=len(rows))
        cells = (
            (
                row.date,
                escape_formula(row.name),
                row.first_seen.isoformat(timespec="milliseconds"),
                row.last_seen.isoformat(timespec="milliseconds"),
                row.visit_count,
            )
            for row in rows
        )
        return format_rows([ATTENDANCE_COLUMNS, *cells])

    def _iterate_chunks(
        self, sighting_filter: SightingFilter, remaining_count: float, zone: tzinfo | None
    ) -> Iterator[str]:
        yield format_rows([SIGHTING_COLUMNS])
        name_cells = _NameCells()
        while remaining_count > 0:
            with self.store.read() as tx:
                limit = int(min(remaining_count, self.page_size))
                page = tx.sighting_log.read_columns(sighting_filter, limit)
                if page is None:
                    return
                page_cells = name_cells.load_cells(tx, page.person_ids)
            yield _format_sightings(page, page_cells, zone)
            last_id, last_time = page.ids[-1], page.times[-1]
            sighting_filter = replace(sighting_filter, before_id=last_id, before_time=last_time)
            remaining_count -= len(page.ids)


class _NameCells:
    """Caches the formatted names of the previous page, until the gallery's revision changes."""

    def __init__(self) -> None:
        self._revision = -1
        self._cells: dict[int | None, str] = {}

    def load_cells(
        self, tx: Transaction, person_ids: Iterable[int | None]
    ) -> dict[int | None, str]:
        revision, ids = tx.state.get_state().revision, set(person_ids)
        cached = self._cells if revision == self._revision else {}
        names = tx.people.get_names(list(filter(None, ids - cached.keys())))
        cells = {key: cached[key] for key in ids & cached.keys()} | {None: ""}
        cells.update((key, _format_cell(name)) for key, name in names.items())
        self._revision, self._cells = revision, cells
        return cells


def _format_sightings(
    page: SightingColumns, name_cells: Mapping[int | None, str], zone: tzinfo | None
) -> str:
    """Only cells that need quoting pass through `csv`, which halves the time."""
    files = [detail.get("file") for detail in page.details]
    cells = {text: _format_cell(text) for text in {*page.sources, *files}}
    times = format_iso_times(page.times, zone)
    columns = page.ids, times, page.sources, page.person_ids, files, page.details
    lines = [
        f"{sighting_id},{time},{cells[source]},{name_cells[person_id]},{_format_score(detail['score'])},"
        f"{cells[file]},{detail.get('offset_s', '')!s},"
        f"{'True' if person_id is None and 'unclear' in detail else 'False'}\n"
        for sighting_id, time, source, person_id, file, detail in zip(*columns, strict=True)
    ]
    return "".join(lines)


@lru_cache(maxsize=20_001)  # A score has four decimals, from -1 to 1.
def _format_score(score: float) -> str:
    return repr(score)


def _format_cell(text: str | None) -> str:
    cell = escape_formula(text or "")
    return format_rows([[cell]])[:-1] if _QUOTED_CHARACTERS.search(cell) else cell


def format_rows(rows: Iterable[Sequence[object]]) -> str:
    """Return `rows` as CSV. Text from users must pass through `escape_formula` first."""
    buffer = StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    return buffer.getvalue()


def escape_formula(cell: str) -> str:
    """Prevent CSV injection: a spreadsheet would evaluate a name such as =SUM(A1)."""
    # Before Python 3.13, `csv` does not quote a carriage return, which would start a new row.
    cell = cell.replace("\r", r"\r")
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_PREFIXES) else cell
