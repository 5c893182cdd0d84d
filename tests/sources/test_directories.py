import os

from stream_pca.sources import DirectoryWatcher, list_media_files
from tests.sources.media import write_file


def test_listing_is_sorted_and_excludes_ignored_names(tmp_path):
    names = ["A.JPG", "b/c/1.Mp4", "b/d.heic", "b.png", "민수/é [1].gif", os.fsdecode(b"\xff.pgm")]
    ignored = [".DS_Store", "b/._d.jpg", "Thumbs.db", "@eaDir/a.jpg/b.jpg", ".Trash/a.jpg", "a.txt"]
    for name in ignored + names[::-1]:
        write_file(tmp_path / name)
    assert list_media_files(tmp_path) == [tmp_path / name for name in names]


def test_symlinks_are_followed_except_for_cycles(tmp_path):
    root = tmp_path / "people" / "Ana"
    for name in "people/Ana/z/1.jpg", "people/Ben/2.jpg", "external/3.jpg":
        write_file(tmp_path / name)
    links = {"up": "..", "dot": ".", "self.jpg": "self.jpg", "a": "z", "link": "../../external"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    (tmp_path / "external" / "back").symlink_to(root)
    assert list_media_files(root) == [root / "link" / "3.jpg", root / "z" / "1.jpg"]


def test_recorder_extensions_are_listed_and_unknown_ones_are_logged_once(tmp_path, caplog):
    names = ["a.264", "a.MTS", "a.dav", "a.mjpeg", "a.vob"]
    for name in [*names, "a.xyz", "b/c.xyz", "a.json", "a.mp4.part", "a.dav_"]:
        write_file(tmp_path / name)
    assert list_media_files(tmp_path) == [tmp_path / name for name in names]
    watcher = DirectoryWatcher(tmp_path, lambda *_: True)
    watcher.poll_files()
    write_file(tmp_path / "d.xyz")
    watcher.poll_files()
    assert [record.args for record in caplog.records] == [(str(tmp_path / "a.xyz"),)] * 2
