"""The layout of an enrollment directory: one subdirectory per person."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path


def group_files_by_person(directory: Path, files: Iterable[Path]) -> dict[str | None, list[Path]]:
    """Group `files` by their top-level subdirectory of `directory`, or under None without one."""
    files_by_name: dict[str | None, list[Path]] = defaultdict(list)
    for file in files:
        name, *subpath = file.relative_to(directory).parts or ("",)
        # `files` includes unlistable subdirectories, so that their errors are reported.
        is_in_subdirectory = subpath or (name and os.path.isdir(file))  # noqa: PTH112
        files_by_name[name if is_in_subdirectory else None].append(file)
    return files_by_name
