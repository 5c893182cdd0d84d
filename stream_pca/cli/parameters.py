"""Arguments and options that several commands declare, and their parsers."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

_TIME_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DAY_OFFSETS = {"today": 0, "yesterday": 1}

# readable=False: an unreadable file is reported by the library, which then processes the others.
MediaPaths = Annotated[
    list[Path], Argument(metavar="PATH", help="Photos, videos or directories.", readable=False)
]
PersonName = Annotated[str, Argument(metavar="NAME", help="An enrolled person.")]
NameFilter = Annotated[
    str | None, Option("--name", "--person", metavar="NAME", help="Only this person's.")
]
AsCsv = Annotated[bool, Option("--csv", help="Print CSV for a spreadsheet.")]
ListenAddress = Annotated[
    str | None,
    Option("--listen", metavar="HOST:PORT", help="Where to serve the web page and the API."),
]
SaveDirectory = Annotated[
    Path | None, Option("--save", metavar="DIRECTORY", help="Write each picture there as ID.jpg.")
]


def create_id_argument(help_text: str) -> Any:
    """Declare an argument that takes an id, with an optional "#" as `run` prints it."""
    return Argument(metavar="ID", parser=_parse_id, help=help_text)


def create_time_option(flag: str, help_text: str) -> Any:
    """Declare an option that takes an ISO 8601 time, "today", "yesterday" or an age ("2h")."""
    return Option(flag, metavar="TIME", parser=_parse_time, help=help_text)


def _parse_id(text: str) -> int:
    if not re.fullmatch(r"#?[0-9]{1,18}", text):
        raise BadParameter("expected an id, such as 17")
    return int(text.lstrip("#"))


def _parse_time(text: str) -> datetime:
    try:
        if age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])(?: ago)?", text):
            return datetime.now(UTC) - timedelta(**{_TIME_UNITS[age[2]]: float(age[1])})
        if text in _DAY_OFFSETS:
            today = datetime.now(UTC).astimezone().date()
            text = (today - timedelta(days=_DAY_OFFSETS[text])).isoformat()
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError, OSError):  # Windows has no local time before 1970.
        message = 'expected a time such as "2027-01-31 18:30", today, or an age such as 2h or 7d'
        raise BadParameter(message) from None


SinceTime = Annotated[datetime | None, create_time_option("--since", "2027-01-31, today, or 2h.")]
UntilTime = Annotated[datetime | None, create_time_option("--until", "Before this time.")]
