"""Converts named arrays to and from .npz without pickles."""

import io
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from stream_pca.errors import StoreError

if TYPE_CHECKING:  # NumPy is imported on use, since commands such as `people` do not need it
    from numpy.typing import NDArray

Arrays: TypeAlias = Mapping[str, "NDArray[Any]"]


def encode_arrays(arrays: Arrays) -> bytes:
    import numpy as np

    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def decode_arrays(chunks: Iterable[bytes], description: str) -> Arrays:
    """Decode the concatenation of `chunks`, and verify the CRC-32 of each array.

    Raises `StoreError`, which starts with `description`, if the content is damaged.
    """
    from zipfile import ZipFile

    from numpy.lib.format import read_array

    arrays = {}
    try:
        with ZipFile(io.BytesIO(b"".join(chunks))) as archive:
            for name in archive.namelist():
                with archive.open(name) as member:
                    arrays[name.removesuffix(".npy")] = read_array(member, allow_pickle=False)
                    # The CRC is verified at the end of a member, which `np.load` does not reach
                    # if damage has reduced the shape.
                    if member.read(1):
                        raise ValueError(f"{name} is longer than its shape")
    except Exception as error:  # zipfile and the .npy parser raise a dozen types on bad bytes
        raise StoreError(f"{description} is damaged") from error
    return arrays
