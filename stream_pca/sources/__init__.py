"""Image sources: photos, videos, directories and cameras.

PyAV and Pillow are imported lazily, so a command loads only the decoders that its inputs need.
"""

from stream_pca.sources.camera import Camera
from stream_pca.sources.connection import is_camera
from stream_pca.sources.directories import list_media_files
from stream_pca.sources.liveness import CameraHealth
from stream_pca.sources.media import open_media
from stream_pca.sources.photos import convert_pil_image, read_photo
from stream_pca.sources.validation import (
    MAX_PIXELS,
    TruncatedFileError,
    check_image_size,
    open_regular_file,
)
from stream_pca.sources.video import Video
from stream_pca.sources.watcher import DirectoryWatcher, FileVersion
from stream_pca.sources.writer import VideoWriter

__all__ = [
    "MAX_PIXELS",
    "Camera",
    "CameraHealth",
    "DirectoryWatcher",
    "FileVersion",
    "TruncatedFileError",
    "Video",
    "VideoWriter",
    "check_image_size",
    "convert_pil_image",
    "is_camera",
    "list_media_files",
    "open_media",
    "open_regular_file",
    "read_photo",
]
