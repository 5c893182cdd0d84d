"""Resolution of the store's location."""

import os
from pathlib import Path

import platformdirs

from stream_pca.records.store import StrPath
from stream_pca.settings import Settings
from stream_pca.storage import Store


def resolve_data_directory(data: StrPath | None, settings: Settings) -> Path:
    """Return the first of `data`, `STREAM_PCA_DATA`, `settings.data` and the platform default."""
    configured = data or os.environ.get("STREAM_PCA_DATA") or settings.data
    directory = configured or platformdirs.user_data_path("stream-pca", appauthor=False)
    return Path(os.path.expanduser(directory)).absolute()  # noqa: PTH111 (Path.expanduser can raise)


def open_store(data: StrPath | None, settings: Settings) -> Store:
    """Return the store in the resolved directory, or at `settings.database` if that is set."""
    return Store(resolve_data_directory(data, settings), settings.database)
