"""Validated settings and their defaults."""

from stream_pca.settings.loader import load_settings
from stream_pca.settings.model import Settings
from stream_pca.settings.sources import SourceSettings

__all__ = ["Settings", "SourceSettings", "load_settings"]
