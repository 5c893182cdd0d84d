"""Random-hyperplane hashing (SimHash): binary codes whose Hamming distance estimates an angle."""

import hashlib
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stream_pca.records.images import Vectors
from stream_pca.vectors.projected.threads import limit_faiss_threads

Codes: TypeAlias = NDArray[np.uint8]

CODE_BYTES = 128
"""With 1,024 bits, the estimate of a cosine has a standard deviation below 0.05."""

PREFIX_BYTES, SHORTLIST_SIZE = 64, 64
"""FAISS compares 64-byte codes four times as fast as whole ones, so they select a shortlist."""


def compute_codes(vectors: Vectors) -> Codes:
    """Map (n, dimension) `vectors` to (n, CODE_BYTES) codes. Their length is irrelevant."""
    return np.packbits(vectors @ _create_hyperplanes(vectors.shape[1]) > 0, axis=1)


def estimate_cosines(query: Codes, codes: Codes) -> Vectors:
    """Return the estimated cosines between `query` and `codes`, which broadcast."""
    differences = np.bitwise_count(codes.view(np.uint64) ^ query.view(np.uint64))
    distances = differences.sum(axis=-1, dtype=np.uint16)
    return np.asarray(np.cos(distances * np.float32(np.pi / (8 * CODE_BYTES))))


def find_nearest_codes(queries: Codes, codes: Codes, k: int) -> tuple[Vectors, NDArray[np.intp]]:
    """Return the estimated cosines and the indices of up to `k` nearest `codes` of each query."""
    if len(codes) <= SHORTLIST_SIZE:
        shortlists = np.tile(np.arange(len(codes)), (len(queries), 1))
    else:
        import faiss

        prefixes = [np.ascontiguousarray(rows[:, :PREFIX_BYTES]) for rows in (queries, codes)]
        with limit_faiss_threads():
            _, shortlists = faiss.knn_hamming(prefixes[0], prefixes[1], SHORTLIST_SIZE)
    cosines = estimate_cosines(queries[:, None], codes[shortlists])
    order = np.argsort(-cosines, axis=1)[:, :k]
    return np.take_along_axis(cosines, order, 1), np.take_along_axis(shortlists, order, 1)


@cache
def _create_hyperplanes(dimension: int) -> Vectors:
    """Return (dimension, bit count) signs. Codes are stored, so NumPy's generators are unfit."""
    random_bytes = hashlib.shake_128(b"simhash").digest(dimension * CODE_BYTES)
    bits = np.unpackbits(np.frombuffer(random_bytes, np.uint8)).reshape(dimension, -1)
    return bits.astype(np.float32) * np.float32(2) - np.float32(1)
