from contextlib import nullcontext
from datetime import datetime

import av
import pytest
from PIL import Image

from stream_pca.errors import UsageError
from stream_pca.services.ingestion.capture_time import convert_start_time, read_capture_time
from stream_pca.services.inputs import MediaInput
from stream_pca.sources import Video
from tests.sources.media import (
    create_noisy_frames,
    encode_heic,
    encode_image,
    write_file,
    write_video,
)
from tests.time_zones import berlin_time_zone  # noqa: F401 (a fixture)

pytestmark = pytest.mark.usefixtures("berlin_time_zone")


def parse_time(text):
    return datetime.fromisoformat(text).timestamp()


NOW, MODIFIED = parse_time("2026-01-01T00:00Z"), parse_time("2025-12-01T12:00Z")


def read_time(path, modified_time=MODIFIED):
    media = MediaInput.from_path(write_file(path, path.read_bytes(), modified_time))
    content = media.open()
    with content if isinstance(content, Video) else nullcontext() as video:
        return read_capture_time(media, video, NOW)


def write_photo(path, photo_format="JPEG", original=None, offset=None):
    exif = Image.Exif()
    exif[0x010F] = "Make"  # Some encoders drop an EXIF block without top-level tags.
    tags = {0x9003: original, 0x9011: offset}
    exif.get_ifd(0x8769).update({tag: value for tag, value in tags.items() if value})
    if photo_format == "HEIF":
        data = encode_heic(path.parent, create_noisy_frames(1)[0], 0, exif.tobytes())
        return write_file(path, data)
    return write_file(path, encode_image(Image.new("RGB", (16, 16)), photo_format, exif=exif))


def write_tagged_video(path, **tags):
    """Write 2 s of video."""
    source_path = write_video(path.with_name("untagged.mp4"), create_noisy_frames(4), fps=2)
    options = {"movflags": "use_metadata_tags"} if len(tags) > 1 else {}
    with av.open(source_path) as source, av.open(path, "w", container_options=options) as output:
        output.metadata.update(tags)
        stream = output.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                output.mux(packet)
    return path


@pytest.mark.parametrize("photo_format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF"])
@pytest.mark.parametrize(
    ("original", "offset", "expected"),
    [
        ("2025:07:01 09:00:00", None, "2025-07-01T07:00Z"),
        ("2025:01:01 09:00:00", "   :  ", "2025-01-01T08:00Z"),
        ("2025:07:01 09:00:00", "-04:00", "2025-07-01T13:00Z"),
    ],
)
def test_exif_precedes_the_name(photo_format, original, offset, expected, tmp_path):
    path = write_photo(tmp_path / "20250505_050505.jpg", photo_format, original, offset)
    assert read_time(path) == (parse_time(expected), "exif")


@pytest.mark.parametrize(
    "date", ["0000:00:00", "0001:01:01", "1970:01:01", "1980:01:01", "2000:01:01", "2026:01:02"]
)
def test_false_time_falls_through_to_the_next_source(date, tmp_path):
    named_path = write_photo(tmp_path / "20250505_050505.jpg", original=f"{date} 00:10:00")
    assert read_time(named_path) == (parse_time("2025-05-05T03:05:05Z"), "file_name")
    path = named_path.rename(tmp_path / f"{date.replace(':', '')}_001000.jpg")
    assert read_time(path) == (MODIFIED, "modified")
    assert read_time(path, 0) == read_time(path, NOW + 3600) == (NOW, "processed")


@pytest.mark.parametrize(
    ("name", "tags", "expected"),
    [
        ("a.mp4", {}, "2025-11-03T07:30:00Z"),
        ("20250505_050505.mkv", {}, "2025-11-03T07:30:00Z"),
        ("a.mp4", {"com.android.version": "14"}, "2025-11-03T07:29:58Z"),
        (
            "a.mov",
            {"com.apple.quicktime.creationdate": "2025-10-01T09:00:00+0900"},
            "2025-10-01T00:00Z",
        ),
    ],
)
def test_container_time_is_the_start_of_the_video(name, tags, expected, tmp_path):
    path = write_tagged_video(tmp_path / name, creation_time="2025-11-03T07:30:00Z", **tags)
    assert read_time(path) == (parse_time(expected), "container")


@pytest.mark.parametrize("name", ["a.mp4", "a.h264"])
def test_modification_time_is_the_end_of_the_video(name, tmp_path):
    path = write_video(tmp_path / name, create_noisy_frames(4), fps=2)
    assert read_time(path) == (MODIFIED - 2, "modified")


@pytest.mark.parametrize(
    ("modified", "expected"),
    [("10-26T00:31", "00:30"), ("10-26T01:31", "01:30"), ("12-01T00:00", "00:30")],
)
def test_modification_time_resolves_the_repeated_hour(modified, expected, tmp_path):
    path = write_photo(tmp_path / "20251026_023000.jpg")
    capture = read_time(path, parse_time(f"2025-{modified}Z"))
    assert capture == (parse_time(f"2025-10-26T{expected}Z"), "file_name")


@pytest.mark.parametrize(
    ("start", "input_count"), [("1970-01-01", 1), ("2026-01-02", 1), ("2025-01-01", 2)]
)
def test_invalid_start_is_rejected(start, input_count):
    with pytest.raises(UsageError):
        convert_start_time(datetime.fromisoformat(start), input_count, NOW)
