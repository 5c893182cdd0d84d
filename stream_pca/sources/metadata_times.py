"""Capture times in the metadata of photos and video containers. A naive time is local."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import BinaryIO

from stream_pca.sources.photos import detect_photo_format, open_pil_image

_EXIF_IFD = 0x8769
_EXIF_TIME_TAGS = ((0x9003, 0x9291, 0x9011), (0x9004, 0x9292, 0x9012), (0x0132, 0x9290, 0x9010))
"""DateTimeOriginal, DateTimeDigitized and DateTime, with their SubSecTime and OffsetTime tags."""
_EXIF_OFFSET = re.compile(r"[-+]\d\d:\d\d")

_CONTAINER_TIME_KEYS = ("com.apple.quicktime.creationdate", "creation_time", "date")
"""An iPhone's export keeps the first key, and sets `creation_time` to the time of the export."""
_DATE_AND_TIME = re.compile(r"(\d{4})[-:/](\d\d)[-:/](\d\d)[T ](\d\d:\d\d.*)")


def read_exif_times(file: BinaryIO) -> list[datetime]:
    """Return the EXIF times of the photo `file`, best first. Corrupt metadata gives none."""
    import PIL.Image

    if (photo_format := detect_photo_format(file)) is None:
        return []
    try:
        with open_pil_image(file, photo_format) as image:
            # The PNG plugin's override would decode the pixels to look for a later chunk.
            exif = PIL.Image.Image.getexif(image) if photo_format == "PNG" else image.getexif()
            tags = {**exif, **exif.get_ifd(_EXIF_IFD)}
    except Exception:  # The parsers raise many unrelated types.
        return []
    times: list[datetime] = []
    for tag_ids in _EXIF_TIME_TAGS:
        text, fraction, offset = (str(tags.get(tag, "")).strip("\0 ") for tag in tag_ids)
        text += f".{fraction}" if fraction.isdecimal() else ""
        times += _parse_time(text + (offset if _EXIF_OFFSET.fullmatch(offset) else ""))
    return times


def read_container_times(tags: Mapping[str, str], duration_s: float) -> list[datetime]:
    """Return the start times that a video's `tags` declare, best first."""
    tags = {key.lower(): value for key, value in tags.items()}
    # FFmpeg joins the values of a key that occurs twice with a semicolon.
    texts = (text for key in _CONTAINER_TIME_KEYS for text in tags.get(key, "").split(";"))
    times = [time for text in texts for time in _parse_time(text)]
    if "com.android.version" in tags:  # Android writes the header when the recording stops.
        with suppress(OverflowError):
            times = [time - timedelta(seconds=duration_s) for time in times]
    return times


def _parse_time(text: str) -> Iterator[datetime]:
    if match := _DATE_AND_TIME.fullmatch(text.strip()):
        with suppress(ValueError):
            yield datetime.fromisoformat(match.expand(r"\1-\2-\3T\4"))
