from datetime import datetime
from pathlib import PurePosixPath

import pytest

from stream_pca.sources.file_name_times import parse_path_times


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("192.168.1.64_01_20251103073015123_MOTION_DETECTION.jpg", "07:30:15.123"),
        ("NVR_ch1_main_20251103073015_20251103080000.dav", "07:30:15"),
        ("cam/2025-11-03/001/dav/07/07.30.15-07.31.00[M][0@0][0].dav", "07:30:15"),
        ("cam/2025-11-03/001/jpg/07/30/15[M][0@0][0].jpg", "07:30:15"),
        ("cam/2025-11-03/001/jpg/07/30.15[M][0@0][0].jpg", "07:30:15"),
        ("RecM02_DST20251103_073015_073100_6D28808_1A468F9.mp4", "07:30:15"),
        ("Front Door_00_20251103073015.mp4", "07:30:15"),
        ("01-20251103073015-00.jpg", "07:30:15"),
        ("20251103073015-0100.jpg", "07:30:15"),
        ("Camera1/2025-11-03/07-30-15.mp4", "07:30:15"),
        ("VID_20251103_073015.mp4", "07:30:15"),
        ("20251103_073015_001.jpg", "07:30:15"),
        ("2025_1103_073015_042F.MP4", "07:30:15"),
        ("Screenshot_2025-11-03-07-30-15.png", "07:30:15"),
        ("door 2025-11-03 07h30m15s.mkv", "07:30:15"),
        ("door_2025-11-03_07-30.mkv", "07:30"),
        ("WhatsApp Image 2025-11-03 at 07.30.15.jpeg", "07:30:15"),
        ("Screenshot 2025-11-03 at 7.30.15\u202fPM.png", "19:30:15"),
        ("door-2025-11-03T07:30:15.5-05:00.mp4", "07:30:15.5-05:00"),
        ("door-20251103T073015+0530.mp4", "07:30:15+05:30"),
        ("door-20251103T073015Z.mp4", "07:30:15Z"),
        ("PXL_20251103_073015123.MP.jpg", "07:30:15.123Z"),
        ("recordings/2025-11-03/07/door/30.15.mp4", "07:30:15Z"),
        ("door-1762155015.250000-x7k2p9.jpg", "07:30:15.25Z"),
        ("1762155015250.jpg", "07:30:15.25Z"),
        ("snapshot_1762155015.jpg", "07:30:15Z"),
    ],
)
def test_recorder_path_gives_its_time(path, expected):
    actual = next(parse_path_times(PurePosixPath(path)))
    assert actual.isoformat() == datetime.fromisoformat(f"2025-11-03T{expected}").isoformat()


@pytest.mark.parametrize(
    "path",
    [
        "IMG_0042.jpg",
        "IMG-20251103-WA0001.jpg",
        "20251103_0001.jpg",
        "2025-11-03.mp4",
        "2025-11-03/clip.mp4",
        "20251303073015.jpg",
        "920251103073015.jpg",
        "a1762155015f.jpg",
        "5762155015_o.jpg",
        "backup-20251103-073015/clip.mp4",
    ],
)
def test_other_digits_give_no_time(path):
    assert list(parse_path_times(PurePosixPath(path))) == []
