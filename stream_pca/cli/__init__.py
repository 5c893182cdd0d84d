"""The `stream-pca` command. Each subcommand parses arguments, calls the library and prints.

`--help` imports every module of this package, so they import the library and the schemas only
inside functions.
"""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def suspend_garbage_collection() -> Iterator[None]:
    """Speed up imports: their objects are permanent, so collection would free nothing."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def raise_collection_threshold(allocation_count: int) -> Iterator[None]:
    """Collect garbage only after `allocation_count` net allocations, within the block.

    It is unsuitable for work on images, since each uncollected cycle could retain one.
    """
    previous_thresholds = gc.get_threshold()
    gc.set_threshold(allocation_count)
    try:
        yield
    finally:
        gc.set_threshold(*previous_thresholds)


def main() -> None:
    """Run the command in `sys.argv`, and exit the process with its exit code."""
    # Work is parallelized by camera and by file, so the libraries' thread pools would oversubscribe
    # the cores. The libraries read these variables at import.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(variable, "1")
    # Pydantic would read the entry points of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    with suspend_garbage_collection():
        from stream_pca.cli.app import app

    try:
        app(prog_name="stream-pca")
    except SystemExit as exit_request:
        if not isinstance(exit_request.code, int):
            raise
        # The store is closed. Interpreter shutdown is slow, and would join threads that may be
        # blocked on a camera or running a rebuild.
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(exit_request.code)
