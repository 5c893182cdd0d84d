"""Results go to stdout, as text or JSON. Progress, errors and log records go to stderr."""

import json
import logging
import re
import sys
import time
from collections.abc import Iterable, Sequence
from threading import RLock
from typing import TYPE_CHECKING, Self, TextIO, TypeAlias

from stream_pca.cli import raise_collection_threshold
from stream_pca.cli.formatting import format_table

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    from stream_pca.schemas.base import OutputSchema
    from stream_pca.schemas.events import Event

Result: TypeAlias = "OutputSchema | Event"

CSV_COLLECTION_THRESHOLD = 20_000
"""Exceeds the objects of one page of an export, which reference counting frees without a scan."""

PROGRESS_BAR_DELAY_S = 0.5
"""Operations that finish sooner show no progress bar."""

PROGRESS_LOG_INTERVAL_S = 5.0
"""The interval between progress lines if stderr is not a terminal."""

# Escaped, so that a file name cannot move the cursor or clear the screen.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class Output(logging.Handler):
    """The terminal of one command. As a context manager, it also prints the library's log.

    Parameters
    ----------
    as_json : bool
        Print results as JSON Lines instead of text.

    Attributes
    ----------
    has_failed : bool
        Whether the exit code is 1.
    """

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json
        self.has_failed = False
        self._progress: Progress | None = None
        self._task_ids: dict[str, TaskID] = {}
        self._show_bars_at_s = time.monotonic() + PROGRESS_BAR_DELAY_S
        self._last_logged_s = time.monotonic()
        self._terminal_lock = RLock()

    def __enter__(self) -> Self:
        logger = logging.getLogger("stream_pca")
        logger.addHandler(self)
        logger.setLevel(logging.INFO)
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger("stream_pca").removeHandler(self)
        self._clear_progress_bars()

    def emit(self, record: logging.LogRecord) -> None:
        self.print_message(self.format(record))

    def print_result(self, result: Result, text: str) -> None:
        """Print `result` in JSON mode, and otherwise `text`."""
        self._write_line(json.dumps(result.as_json()) if self.as_json else text, sys.stdout)

    def print_table(
        self,
        headings: Sequence[str],
        rows: Iterable[tuple[Result, Sequence[object]]],
        empty_message: str,
    ) -> None:
        """Print `rows`, each a pair of its JSON object and its cells. JSON is streamed."""
        if self.as_json:
            sys.stdout.writelines(json.dumps(result.as_json()) + "\n" for result, _ in rows)
        elif text_rows := [[str(cell) for cell in cells] for _, cells in rows]:
            self._write_line(format_table([headings, *text_rows]), sys.stdout)
        else:
            self.print_message(empty_message)

    def print_csv(self, chunks: Iterable[str]) -> None:
        """Write `chunks` to stdout as UTF-8, since the locale's encoding may lack a character."""
        sys.stdout.flush()
        with raise_collection_threshold(CSV_COLLECTION_THRESHOLD):
            sys.stdout.buffer.writelines(each.encode(errors="backslashreplace") for each in chunks)
        sys.stdout.buffer.flush()

    def print_message(self, text: str) -> None:
        """Print `text` to stderr."""
        self._write_line(text, sys.stderr)

    def print_error(self, text: str) -> None:
        """Print `text` to stderr as an error, and set `has_failed`."""
        self.has_failed = True
        self.print_message(f"error: {text}")

    def report_progress(self, description: str, completed: float, total: float) -> None:
        """Update the progress bar of `description`. This is the library's `ProgressCallback`."""
        now_s, description = time.monotonic(), _escape_control_characters(description)
        with self._terminal_lock:
            if completed >= total:
                if self._progress and description in self._task_ids:
                    self._progress.remove_task(self._task_ids.pop(description))
                if not self._task_ids:
                    self._clear_progress_bars()
            elif not sys.stderr.isatty():
                if now_s - self._last_logged_s >= PROGRESS_LOG_INTERVAL_S and completed:
                    self._last_logged_s = now_s
                    self.print_message(f"{description}: {completed / total:.0%}")
            elif now_s >= self._show_bars_at_s:
                self._progress = self._progress or _start_progress_bars()
                if description not in self._task_ids:
                    self._task_ids[description] = self._progress.add_task(description)
                self._progress.update(self._task_ids[description], completed=completed, total=total)

    def _write_line(self, text: str, stream: TextIO) -> None:
        with self._terminal_lock:
            if stream.isatty():
                self._clear_progress_bars()
                self._show_bars_at_s = time.monotonic() + PROGRESS_BAR_DELAY_S
            encoding = stream.encoding or "utf-8"
            encoded = _escape_control_characters(text).encode(encoding, "backslashreplace")
            stream.write(encoded.decode(encoding) + "\n")
            stream.flush()

    def _clear_progress_bars(self) -> None:
        if self._progress:
            self._progress.stop()
        self._progress, self._task_ids = None, {}


def _escape_control_characters(text: str) -> str:
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def _start_progress_bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,
        redirect_stderr=False,
        transient=True,
    )
    progress.start()
    return progress
