"""The loaded pipelines of one `Recognizer`."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import TYPE_CHECKING

from stream_pca.records.pipeline import PipelineConfig
from stream_pca.vision.model_files import ModelFileCache
from stream_pca.vision.overrides import PipelineOverrides, UserObjects
from stream_pca.vision.runtime import CPU_PROVIDER

if TYPE_CHECKING:  # the quick commands avoid importing NumPy
    from stream_pca.vision.pipeline import FacePipeline

MAX_PIPELINE_COUNT = 2
"""The serving pipeline, and the target of a conversion."""


@dataclass
class _CacheEntry:
    lock: Lock = field(default_factory=Lock)
    pipeline: FacePipeline | None = None


class PipelineCache:
    """A thread-safe LRU cache. Loading one configuration does not block the others.

    Parameters
    ----------
    min_size_px : int
        The side of the smallest face to detect.
    model_files : ModelFileCache, optional
        The source of the default networks.
    provider : str, default="CPUExecutionProvider"
        ONNX Runtime's execution provider.
    """

    def __init__(
        self,
        min_size_px: int,
        model_files: ModelFileCache | None = None,
        provider: str = CPU_PROVIDER,
    ) -> None:
        self._min_size_px, self.model_files = min_size_px, model_files or ModelFileCache()
        self._provider = provider
        self._objects: UserObjects = {}
        self._entries: dict[PipelineConfig, _CacheEntry] = {}
        self._lock = Lock()

    def register_objects(self, overrides: PipelineOverrides) -> None:
        """Make the detector and embedder objects of `overrides` available to `get_pipeline`.

        Raises `UsageError` if an object does not implement its protocol.
        """
        if objects := overrides.collect_objects():
            with self._lock:
                self._objects = self._objects | objects
                self._entries.clear()

    def get_pipeline(
        self, config: PipelineConfig, download_timeout_s: float = math.inf
    ) -> FacePipeline:
        """Return the pipeline for `config`, loading it on first use.

        Raises `ModelError` if a model file, a plugin or an object is unavailable or invalid. A
        failure is not cached. `download_timeout_s` limits all downloads of this call together.
        """
        from stream_pca.vision.pipeline import FacePipeline

        model_files = replace(self.model_files, deadline_s=time.monotonic() + download_timeout_s)
        key = replace(config, embedder_spec=None)  # A plugin's spec is unknown before it is loaded.
        with self._lock:
            entry = self._entries[key] = self._entries.pop(key, _CacheEntry())
            if len(self._entries) > MAX_PIPELINE_COUNT:
                del self._entries[next(iter(self._entries))]
            objects = self._objects
        with entry.lock:
            if entry.pipeline is None:
                entry.pipeline = FacePipeline(
                    config, self._min_size_px, objects, model_files, self._provider
                )
            return entry.pipeline
