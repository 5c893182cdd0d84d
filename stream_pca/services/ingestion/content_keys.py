"""The key under which a file's sightings are stored. Appending to the file does not change it.

A key is the concatenation of a digest of the first `HEAD_BYTES`, the big-endian size and a digest
of all bytes. The keys of a file's possible prefixes therefore form one range of an index.
"""

import hashlib
import os
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from stream_pca.services.inputs import CONTENT_HASH_BYTES, MediaInput
from stream_pca.sources import open_regular_file
from stream_pca.storage import Store

HEAD_BYTES = 4096
_FIELD_BYTES = 8
"""The length of the head's digest, and of the size."""
_CHUNK_BYTES = 2**20


class ContentKey(NamedTuple):
    value: bytes
    is_prefix: bool = False
    """Whether `value` is the key of a shorter version of the file."""


def resolve_content_key(store: Store, media: MediaInput) -> ContentKey:
    """Return the key of the longest prefix of `media` that `store` has, or else of all of it.

    Raises `InputError` if `media` is unreadable.
    """
    if not isinstance(content := media.content, Path | bytes):
        return ContentKey(media.compute_content_hash())
    with open_regular_file(content) if isinstance(content, Path) else BytesIO(content) as file:
        head = hashlib.sha256(file.read(HEAD_BYTES)).digest()[:_FIELD_BYTES]
        size_field = file.seek(0, os.SEEK_END).to_bytes(_FIELD_BYTES)
        with store.read() as tx:
            max_key = head + size_field + b"\xff" * CONTENT_HASH_BYTES
            stored_keys = tx.file_sightings.list_content_keys(head, max_key)
        file.seek(0)
        digest = hashlib.sha256()

        def hash_prefix(size_field: bytes) -> bytes:
            """Continue reading up to that size, and return the key of the bytes read."""
            while chunk := file.read(min(_CHUNK_BYTES, int.from_bytes(size_field) - file.tell())):
                digest.update(chunk)
            return head + size_field + digest.digest()[:CONTENT_HASH_BYTES]

        matches = [
            key for key in stored_keys if hash_prefix(key[_FIELD_BYTES : 2 * _FIELD_BYTES]) == key
        ]
        own_key = hash_prefix(size_field)
    return ContentKey(matches[-1], matches[-1] != own_key) if matches else ContentKey(own_key)
