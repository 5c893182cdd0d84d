"""Detection of truncated video files, from the lengths that their containers declare.

FFmpeg reads most truncated files without an error, and `DirectoryWatcher` needs the result before
decoding starts.
"""

import os
from enum import Enum, auto
from typing import BinaryIO

_TAIL_BYTES = 256
_MP4_FIRST_BOXES = {b"ftyp", b"styp", b"moov", b"mdat", b"wide", b"free", b"skip"}
_MP4_MEDIA_BOXES = {b"mdat", b"moof", b"moov"}
_MATROSKA_HEADER = b"\x1a\x45\xdf\xa3"
_MATROSKA_MASTER_IDS = {b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"}  # Segment and Cluster
_TS_PACKET_BYTES = 188


class ContainerStatus(Enum):
    COMPLETE = auto()
    TRUNCATED = auto()
    APPENDABLE = auto()
    """A live recording that ends exactly after a complete element."""
    UNKNOWN = auto()
    """No declared data is missing, but the container does not declare its end."""


def read_container_status(file: BinaryIO) -> ContainerStatus:
    """Determine whether the seekable `file` is a complete video, without decoding."""
    size = file.seek(0, os.SEEK_END)
    header = _read_at(file, 0, 2 * _TS_PACKET_BYTES + 1)
    if header.startswith(b"GIF8"):
        has_trailer = _read_tail(file).rstrip(b"\0\r\n").endswith(b"\0;")
        status = ContainerStatus.COMPLETE if has_trailer else ContainerStatus.TRUNCATED
    elif header[4:8] in _MP4_FIRST_BOXES:
        status = _read_mp4_status(file, size)
    elif header.startswith(_MATROSKA_HEADER):
        status = _read_matroska_status(file, size)
    elif header.startswith(b"RIFF"):
        status = _read_avi_status(file, size)
    elif header[::_TS_PACKET_BYTES] == b"GGG" and size % _TS_PACKET_BYTES:  # MPEG-TS sync bytes
        status = ContainerStatus.TRUNCATED
    else:
        status = ContainerStatus.UNKNOWN
    if status is not ContainerStatus.APPENDABLE and has_zero_tail(file):
        is_complete = status is ContainerStatus.COMPLETE
        return ContainerStatus.UNKNOWN if is_complete else ContainerStatus.TRUNCATED
    return status


def has_zero_tail(file: BinaryIO) -> bool:
    """Return whether `file` ends in zeros: a preallocated upload, padding, or silent PCM audio."""
    return not any(_read_tail(file))


def _read_tail(file: BinaryIO) -> bytes:
    return _read_at(file, max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES), _TAIL_BYTES)


def _read_at(file: BinaryIO, position: int, byte_count: int) -> bytes:
    file.seek(position)
    return file.read(byte_count)


def _read_mp4_status(file: BinaryIO, size: int) -> ContainerStatus:
    position, seen_types = 0, set()
    while position + 8 <= size:
        header = _read_at(file, position, 16)
        length, box_type = int.from_bytes(header[:4]), header[4:8]
        if not box_type.replace(b" ", b"").isalnum():  # A vendor trailer after the last box.
            break
        if length == 0:  # The box extends to the end of the file.
            return ContainerStatus.UNKNOWN
        position += max(8, int.from_bytes(header[8:]) if length == 1 else length)
        if position > size and (box_type in _MP4_MEDIA_BOXES or b"moov" not in seen_types):
            return ContainerStatus.TRUNCATED
        seen_types.add(box_type)
    if not {b"moov", b"mdat"} <= seen_types:
        return ContainerStatus.TRUNCATED
    # A recorder may append fragments (moof) until it writes the fragment index (mfra).
    if b"moof" in seen_types and b"mfra" not in seen_types:
        return ContainerStatus.APPENDABLE if position == size else ContainerStatus.UNKNOWN
    return ContainerStatus.UNKNOWN if position > size else ContainerStatus.COMPLETE


def _read_matroska_status(file: BinaryIO, size: int) -> ContainerStatus:
    """Each EBML element starts with an id and a length, both variable-length integers."""
    position, is_live = 0, False
    while position < size:
        header = _read_at(file, position, 12).ljust(12, b"\x80")
        id_bytes = 9 - header[0].bit_length()  # Leading zero bits encode the width.
        if id_bytes > 4 or not header[id_bytes]:
            return ContainerStatus.UNKNOWN
        length_bytes = 9 - header[id_bytes].bit_length()
        unknown_length = (1 << 7 * length_bytes) - 1
        length = int.from_bytes(header[id_bytes : id_bytes + length_bytes]) & unknown_length
        is_master = header[:id_bytes] in _MATROSKA_MASTER_IDS
        position += id_bytes + length_bytes
        if is_master and length == unknown_length:  # A live recording: parse the child elements.
            is_live = True
            continue
        position += length
        if is_master and not is_live:
            return ContainerStatus.TRUNCATED if position > size else ContainerStatus.COMPLETE
    return ContainerStatus.APPENDABLE if is_live and position == size else ContainerStatus.TRUNCATED


def _read_avi_status(file: BinaryIO, size: int) -> ContainerStatus:
    position = 0
    while position < size and (header := _read_at(file, position, 8)).startswith(b"RIFF"):
        length = int.from_bytes(header[4:], "little")
        if length in {0, 0xFFFFFFFF}:  # A placeholder, which a recorder may overwrite at the end.
            return ContainerStatus.UNKNOWN
        position += 8 + length
    return ContainerStatus.TRUNCATED if position > size else ContainerStatus.COMPLETE
