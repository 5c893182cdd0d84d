"""The default networks: their origin, and a download that verifies their SHA-256."""

import hashlib
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import platformdirs

from stream_pca.errors import ModelError
from stream_pca.vision.download import DownloadError, check_hub_enabled, download_file


class WeightsUnavailableError(ModelError):
    """A default network is not in the cache and cannot be downloaded, or its copy is corrupt.

    Attributes
    ----------
    cause : str
        The message without the advice.
    """

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(cause + advice)
        self.cause = cause


@dataclass(frozen=True)
class ModelFile:
    """One file on the Hugging Face hub."""

    repository: str
    name: str
    sha256: str


YUNET = ModelFile(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
SFACE = ModelFile(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec.onnx",
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
)


@dataclass(frozen=True)
class ModelFileCache:
    """The directory that holds the default networks. Processes may share it without a lock.

    Parameters
    ----------
    directory : Path, optional
        Receives downloads, and the files that an offline user copies. The default is
        `STREAM_PCA_WEIGHTS`, then `weights` in the user's cache directory.
    detector, embedder : ModelFile
        The default networks.
    stall_timeout_s : float, default=5
        A download fails if the hub sends nothing for this long.
    deadline_s : float, optional
        The `time.monotonic` value at which every download fails. It is not pickled.
    progress : callable, optional
        Called as `progress(description, received_bytes, total_bytes)`. It is not pickled.
    """

    directory: Path | None = None
    detector: ModelFile = YUNET
    embedder: ModelFile = SFACE
    stall_timeout_s: float = 5.0
    deadline_s: float = field(default=math.inf, compare=False)
    progress: Callable[[str, float, float], None] = field(default=lambda *_: None, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.directory, self.detector, self.embedder, self.stall_timeout_s)

    def get_directory(self) -> Path:
        """Return `directory`, or its default on this host."""
        cache_directory = platformdirs.user_cache_path("stream-pca", appauthor=False)
        default = os.environ.get("STREAM_PCA_WEIGHTS") or cache_directory / "weights"
        return self.directory or Path(default).expanduser()

    def fetch_file(self, model_file: ModelFile) -> Path:
        """Return the path of the verified `model_file`, downloading it if it is absent.

        Raises `WeightsUnavailableError` if the download fails, the directory is unusable or the
        SHA-256 differs. An existing file is never deleted.
        """
        path = self.get_directory() / model_file.name
        try:
            if not path.exists():
                self._download_file(model_file, path)
            elif hashlib.sha256(path.read_bytes()).hexdigest() != model_file.sha256:
                raise WeightsUnavailableError(
                    f"{path} is corrupt or another version: its SHA-256 is not {model_file.sha256}",
                    ". Delete the file to download it again",
                )
        except DownloadError as error:
            cause = f"cannot download {path.name}: {error}"
            raise WeightsUnavailableError(cause, self._format_manual_steps()) from error
        except OSError as error:
            raise WeightsUnavailableError(
                f"cannot cache {path.name} in {path.parent}: {error.strerror}",
                ". Set STREAM_PCA_WEIGHTS to a directory that this user can read and write",
            ) from error
        return path

    def _download_file(self, model_file: ModelFile, path: Path) -> None:
        """`path` appears atomically, and only with verified contents."""
        check_hub_enabled()
        path.parent.mkdir(parents=True, exist_ok=True)
        # Created first, so that an unwritable directory costs no download.
        with TemporaryDirectory(prefix=".download-", dir=path.parent) as staging_directory:
            content = download_file(
                model_file.repository,
                model_file.name,
                self.stall_timeout_s,
                self.deadline_s,
                lambda size, total: self.progress(f"Downloading {path.name}", size, total),
            )
            if hashlib.sha256(content).hexdigest() != model_file.sha256:
                raise DownloadError("the hub sent a file with the wrong SHA-256")
            with (staged_path := Path(staging_directory, path.name)).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            staged_path.replace(path)

    def _format_manual_steps(self) -> str:
        directory = self.get_directory()
        missing_urls = "".join(
            f"\n  https://huggingface.co/{each.repository}/resolve/main/{each.name}"
            for each in (self.detector, self.embedder)
            if not (directory / each.name).exists()
        )
        return (
            f"\nDownload these files elsewhere and copy them to {directory}{missing_urls}\n"
            "Or pass your own files with --detector and --embedder."
        )


def read_model_file(path: Path) -> bytes:
    """Return the contents of `path`. Raise `ModelError` if it is unreadable."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read the model file {path}: {error.strerror}") from error
