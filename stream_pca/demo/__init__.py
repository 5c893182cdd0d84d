"""An end-to-end demonstration on a synthetic scene, in a separate store."""

from stream_pca.demo.camera import serve_camera
from stream_pca.demo.scenario import (
    SOURCE_NAME,
    create_output_directory,
    open_recognizer,
    run_scenario,
)

__all__ = [
    "SOURCE_NAME",
    "create_output_directory",
    "open_recognizer",
    "run_scenario",
    "serve_camera",
]
