"""Recursive listing of the photos and videos in a directory."""

import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from stream_pca.records.names import escape_undecodable

log = logging.getLogger(__name__)

PHOTO_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".tif", ".tiff"),
    *(".heic", ".heif", ".hif", ".avif", ".pgm", ".ppm", ".pbm", ".pnm"),
)
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".gif", ".flv", ".ogv"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".wmv", ".asf", ".mxf", ".dav"),
    *(".m2t", ".mpe", ".m1v", ".m2v", ".mpv", ".vob", ".vro", ".mod", ".tod", ".dv", ".qt"),
    *(".f4v", ".divx", ".ogm", ".nut", ".ivf", ".y4m", ".rm", ".rmvb", ".wtv", ".ifv"),
    *(".h264", ".264", ".avc", ".h265", ".265", ".hevc", ".h266", ".266", ".vvc", ".h263"),
    *(".av1", ".obu", ".mjpeg", ".mjpg"),
)
_MEDIA_SUFFIXES = PHOTO_SUFFIXES + VIDEO_SUFFIXES

_SIDECAR_SUFFIXES = (
    *(".txt", ".md", ".log", ".csv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".html", ".ini"),
    *(".db", ".sqlite", ".idx", ".xmp", ".aae", ".thm", ".lrv", ".srt", ".m3u8", ".ifo", ".bup"),
    *(".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".lock", "_", "~"),
)
"""Metadata, previews and unfinished uploads, which are skipped without a warning."""

_IGNORED_NAMES = frozenset(
    {"@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "__macosx"}
    | {"$recycle.bin", "system volume information", "lost+found"}
)
"""Thumbnail, trash and snapshot directories of file servers and desktops."""


class DirectoryListing(NamedTuple):
    """The names of the media files and subdirectories in one directory."""

    files: dict[str, int]
    """Maps each name to its inode, which changes when a rename replaces the file."""
    subdirectories: list[str]
    directory_symlinks: list[str]
    skipped_files: dict[str, str]
    """Maps each unknown extension to the name of one file that has it."""


def list_directory(directory: Path) -> DirectoryListing:
    """List `directory`, without hidden and ignored names. Raises `OSError` on failure."""
    listing = DirectoryListing({}, [], [], {})
    with os.scandir(directory) as entries:
        for entry in entries:
            name = entry.name.lower()
            if name[0] == "." or name in _IGNORED_NAMES:
                continue
            try:
                is_directory = entry.is_dir()
            except OSError:  # A symlink loop.
                continue
            if is_directory:
                names = listing.directory_symlinks if entry.is_symlink() else listing.subdirectories
                names.append(entry.name)
            elif name.endswith(_MEDIA_SUFFIXES):
                listing.files[entry.name] = entry.inode()
            elif not name.endswith(_SIDECAR_SUFFIXES):
                suffix = os.path.splitext(name)[1]  # noqa: PTH122 (a `Path` per file is slow)
                # A numeric extension is a counter or a timestamp, so all of them count as one.
                listing.skipped_files[".0" if suffix[1:].isdigit() else suffix] = entry.name
    return listing


def log_skipped_files(directory: Path, listing: DirectoryListing, logged: set[str]) -> None:
    """Warn about each unknown extension of `listing` that is not in `logged`, and add it."""
    for suffix in sorted(listing.skipped_files.keys() - logged):
        logged.add(suffix)
        log.warning(
            "%s: skipped, with all files of this extension: it is not a known photo or video "
            "extension. Pass the file itself to detect its format from the content",
            escape_undecodable(str(directory / listing.skipped_files[suffix])),
        )


def walk_directories(
    root: Path, get_listing: Callable[[Path], DirectoryListing] = list_directory
) -> Iterator[tuple[Path, DirectoryListing | OSError]]:
    """Yield `root` and each directory below it once, with the result or error of `get_listing`.

    A symlink is followed unless its target is inside, or an ancestor of, a tree that is already
    included. A cycle therefore does not add the siblings of `root`, and no file gets two paths.
    """
    tree_roots = [Path(os.path.realpath(root))]
    stack = [root]
    while stack:
        directory = stack.pop()
        try:
            listing = get_listing(directory)
        except OSError as error:
            yield directory, error
            continue
        yield directory, listing
        stack += [directory / name for name in sorted(listing.subdirectories, reverse=True)]
        for name in sorted(listing.directory_symlinks):
            target = Path(os.path.realpath(directory / name))
            if not any(target.is_relative_to(r) or r.is_relative_to(target) for r in tree_roots):
                tree_roots.append(target)
                stack.append(directory / name)


def list_media_files(directory: Path) -> list[Path]:
    """Return the sorted paths below `directory` that have a photo or video extension.

    An unlistable directory is included itself, so that opening it raises `InputError` in the same
    way as an unreadable file.
    """
    paths: list[Path] = []
    logged_suffixes: set[str] = set()
    for parent, listing in walk_directories(directory):
        if isinstance(listing, OSError):
            paths.append(parent)
        else:
            paths += map(parent.joinpath, listing.files)
            log_skipped_files(parent, listing, logged_suffixes)
    return sorted(paths, key=lambda path: path.parts)
