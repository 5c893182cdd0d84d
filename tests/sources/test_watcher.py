import errno
import os
import random
import shutil
from pathlib import Path
from time import time

import pytest

from stream_pca.errors import InputError
from stream_pca.sources import DirectoryWatcher, FileVersion, list_media_files, open_media
from tests.sources.media import (
    convert_to_pillow,
    create_noisy_frames,
    encode_image,
    write_file,
    write_video,
)

OLD_MTIME_S = 1e9


class WatcherHarness:
    """A `DirectoryWatcher` with a manual clock and a record of the reported versions."""

    def __init__(self, directory, processed=(), **options):
        self.now_s, self.processed = 0.0, dict(processed)
        initial = set(self.processed.items())
        self.watcher = DirectoryWatcher(
            directory, lambda *item: item in initial, clock=lambda: self.now_s, **options
        )

    def poll_across(self, interval_s):
        """Poll, advance the clock by `interval_s`, poll again, and return all reported paths."""
        reported = self.watcher.poll_files()
        self.now_s += interval_s
        reported += self.watcher.poll_files()
        self.processed.update(reported)
        return [path for path, _ in reported]


def write_partial_upload(path, data, length, is_preallocated):
    """Write the first `length` bytes of `data`, with an mtime that is unique to `length`."""
    write_file(path, data[:length].ljust(len(data) * is_preallocated, b"\0"), time() + length)


def test_unreadable_directory_is_reported_without_stopping_the_scan(tmp_path, monkeypatch):
    unreadable = write_file(tmp_path / "a" / "1.jpg").parent
    readable = write_file(tmp_path / "b" / "2.jpg")
    with monkeypatch.context() as patch:  # CI runs as root, which ignores permission bits.
        for name in "scandir", "listdir":

            def deny_access(path, original=getattr(os, name)):  # noqa: B008
                if Path(path) == unreadable:
                    raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
                return original(path)

            patch.setattr(os, name, deny_access)
        harness = WatcherHarness(tmp_path)
        assert list_media_files(tmp_path) == harness.poll_across(1) == [unreadable, readable]
        assert harness.poll_across(1) == []
        with pytest.raises(InputError, match=os.strerror(errno.EACCES)):
            open_media(unreadable)
    assert harness.poll_across(1) == [unreadable / "1.jpg"]


def test_old_file_is_reported_immediately_and_new_file_when_stable(tmp_path):
    old_path = write_file(tmp_path / "a.jpg", mtime_s=OLD_MTIME_S)
    new_path = write_file(tmp_path / "b" / "c.jpg")
    harness = WatcherHarness(tmp_path)
    assert harness.watcher.poll_files() == [(old_path, FileVersion(1, 10**18))]
    assert harness.watcher.pending_count == 1
    assert harness.poll_across(0.1) == []
    write_file(new_path, b"more")
    assert harness.poll_across(0.15) == []
    assert harness.poll_across(0.1) == [new_path]
    assert (harness.poll_across(99), harness.watcher.pending_count) == ([], 0)


def test_settle_time_is_configurable(tmp_path):
    path, harness = write_file(tmp_path / "a.jpg"), WatcherHarness(tmp_path, settle_time_s=3)
    assert harness.poll_across(2) == []
    assert harness.poll_across(2) == [path]


def test_restart_reports_only_modified_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = write_file(Path("a.jpg")), write_file(Path("b/c.jpg"))
    harness = WatcherHarness(Path())
    assert harness.poll_across(1) == [first, second]
    write_file(second, b"other")
    assert WatcherHarness(Path(), harness.processed).poll_across(1) == [second]


def test_remounted_directory_gives_no_duplicates(tmp_path):
    mount_point, unmounted = tmp_path / "mount", tmp_path / "unmounted"
    harness = WatcherHarness(mount_point)
    assert harness.poll_across(1) == []
    first = write_file(mount_point / "Ana" / "a.jpg")
    assert harness.poll_across(1) == [first]
    mount_point.rename(unmounted)
    assert harness.poll_across(1) == []
    mount_point.mkdir()
    assert harness.poll_across(1) == []
    shutil.copytree(unmounted, mount_point, dirs_exist_ok=True)
    second = write_file(mount_point / "Ana" / "b.jpg")
    assert harness.poll_across(1) == [second]


@pytest.mark.parametrize("is_preallocated", [False, True])
@pytest.mark.parametrize("photo_format", ["JPEG", "PNG", "WEBP", "AVIF"])
def test_slow_photo_upload_is_reported_once_when_complete(photo_format, is_preallocated, tmp_path):
    image = convert_to_pillow(create_noisy_frames(1, 320, 240)[0])
    data = encode_image(image, photo_format, quality=95)
    harness, path = WatcherHarness(tmp_path), tmp_path / f"a.{photo_format}"
    for length in 0, 30, len(data) // 2, len(data) - 600:
        write_partial_upload(path, data, length, is_preallocated)
        assert harness.poll_across(3) == []
    write_file(path, data)
    assert harness.poll_across(0.3) == [path]


@pytest.mark.parametrize(
    ("options", "timeout_s"), [({}, 5), ({"incomplete_photo_timeout_s": 9}, 9)]
)
def test_truncated_photo_is_reported_after_timeout(options, timeout_s, tmp_path):
    path = write_file(tmp_path / "a.jpg", b"\xff\xd8\xff")
    harness = WatcherHarness(tmp_path, **options)
    assert harness.poll_across(timeout_s - 1) == []
    assert harness.poll_across(2) == [path]


@pytest.mark.parametrize("is_preallocated", [False, True])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_slow_video_upload_is_reported_once_when_complete(name, is_preallocated, tmp_path):
    data = write_video(tmp_path / name, create_noisy_frames(40, 320, 240)).read_bytes()
    harness, path = WatcherHarness(tmp_path / "in"), tmp_path / "in" / name
    for length in 0, 30, len(data) // 3, len(data) // 2, len(data) - 600:
        write_partial_upload(path, data, length, is_preallocated)
        assert harness.poll_across(8) == []
    write_file(path, data)
    assert harness.poll_across(0.3) == [path]


@pytest.mark.parametrize(
    ("options", "timeout_s"), [({}, 20), ({"incomplete_video_timeout_s": 50}, 50)]
)
@pytest.mark.parametrize(
    ("name", "muxer_options"),
    [("a.ts", {}), ("a.mkv", {"live": "1"}), ("a.mp4", {"movflags": "empty_moov+skip_trailer"})],
)
def test_video_without_declared_end_is_reported_after_timeout(
    name, muxer_options, options, timeout_s, tmp_path
):
    path = write_video(tmp_path / name, create_noisy_frames(5), **muxer_options)
    harness = WatcherHarness(tmp_path, **options)
    assert harness.poll_across(timeout_s - 1) == []
    assert harness.poll_across(2) == [path]


def test_invalid_video_is_reported_without_timeout(tmp_path):
    path = write_file(tmp_path / "a.mp4", b"<html>Not found</html>")
    assert WatcherHarness(tmp_path).poll_across(0.3) == [path]


def test_large_directory_needs_few_stat_calls_and_misses_no_change(tmp_path, monkeypatch):
    paths = [write_file(tmp_path / f"{index}.jpg", mtime_s=OLD_MTIME_S) for index in range(3000)]
    harness = WatcherHarness(tmp_path)
    assert len(harness.poll_across(1)) == 3000
    stat_calls, original_stat = [], os.stat
    monkeypatch.setattr(os, "stat", lambda *a, **k: stat_calls.append(a) or original_stat(*a, **k))
    assert harness.watcher.poll_files() == []
    assert len(stat_calls) < 600
    new_path = write_file(tmp_path / "new.jpg")
    write_file(tmp_path / "upload", b"replaced").replace(paths[5])
    assert harness.poll_across(1) == [paths[5], new_path]
    write_file(paths[7], b"overwritten")
    assert [path for _ in range(5) for path in harness.poll_across(1)] == [paths[7]]


@pytest.mark.parametrize("seed", range(5))
def test_random_operations_report_each_version_once(seed, tmp_path):
    rng, harness = random.Random(seed), WatcherHarness(tmp_path)
    for step in range(1, 40):
        modified_paths = set()
        for _ in range(rng.randrange(4)):
            path = tmp_path.joinpath(*rng.choices("ab", k=rng.randrange(3)), "1.jpg")
            if rng.random() < 0.7:
                modified_paths.add(write_file(path, b"x" * step))
            elif path.parent != tmp_path:
                shutil.rmtree(path.parent, ignore_errors=True)
        if rng.random() < 0.2:
            harness = WatcherHarness(tmp_path, harness.processed)
        assert harness.poll_across(1) == sorted(filter(Path.exists, modified_paths))
