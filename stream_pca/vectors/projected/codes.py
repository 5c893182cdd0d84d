"""`CodeIndex`: an immutable FAISS index of quantized projections, which selects shortlists."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stream_pca.records.images import Vectors
from stream_pca.subspace import FloatArray
from stream_pca.vectors.projected.quantizer import CODE_BITS, Quantizer, compute_squared_distances
from stream_pca.vectors.projected.table import Mask, Rows
from stream_pca.vectors.projected.threads import limit_faiss_threads


class SearchPlan(NamedTuple):
    """The effort of one search."""

    probe_count: int
    shortlist_size: int


@dataclass(frozen=True, eq=False)
class CodeIndex:
    """An `IndexIVFPQFastScan` whose labels are the consecutive row numbers from 0.

    FAISS crashes if an index is modified during a search, so `append_blocks` modifies a clone.
    Nothing is removed from it: a search filters the rows instead.
    """

    quantizer: Quantizer
    faiss_index: Any

    @classmethod
    def create_empty(cls, quantizer: Quantizer) -> Self:
        """Return an index without rows."""
        codes = np.empty((0, len(quantizer.codebooks) // 2), np.uint8)
        return cls(quantizer, _create_faiss_index(quantizer, np.empty(0, np.int32), codes))

    @property
    def row_count(self) -> int:
        return int(self.faiss_index.ntotal)

    def append_blocks(self, blocks: Iterable[Vectors]) -> Self:
        """Return the index with the rows of each (n, d) block appended."""
        import faiss

        clone = faiss.clone_index(self.faiss_index)
        with limit_faiss_threads():
            for block in blocks:
                clone.add(self.quantizer.project_vectors(block))
        return type(self)(self.quantizer, clone)

    def search_rows(
        self, queries: Vectors, plan: SearchPlan, live_bitmap: NDArray[np.uint8] | None = None
    ) -> Rows:
        """Return the (n, shortlist_size) nearest rows, best first and padded with -1.

        `live_bitmap` has one bit per row, least significant first. None includes every row.
        """
        import faiss

        if live_bitmap is None:
            parameters = _create_search_parameters(plan.probe_count)
        else:
            selector = faiss.IDSelectorBitmap(len(live_bitmap), faiss.swig_ptr(live_bitmap))
            parameters = faiss.SearchParametersIVF(nprobe=plan.probe_count, sel=selector)  # type: ignore[call-arg]
        projections = self.quantizer.project_vectors(queries)
        with limit_faiss_threads():
            _, rows = self.faiss_index.search(projections, plan.shortlist_size, params=parameters)
        return np.asarray(rows)

    def measure_fit(self, vectors: Vectors) -> FloatArray:
        """Summarize `vectors` (n, d) by three mean logarithms of squared distances.

        They are the distances to the decoded vector, to the nearest centroid, and to the nearest
        other row of `vectors`. The first two rise when the data leaves the trained distribution.
        """
        quantizer, product = self.quantizer, self.faiss_index.pq
        centered, projections = vectors - quantizer.mean, quantizer.project_vectors(vectors)
        with limit_faiss_threads():
            errors = product.decode(product.compute_codes(projections)) @ quantizer.components
        errors -= centered
        pair_distances = compute_squared_distances(centered, centered)
        np.fill_diagonal(pair_distances, pair_distances.max())
        distances = [
            np.vecdot(errors, errors),
            quantizer.compute_centroid_distances(projections).min(axis=1),
            pair_distances.min(axis=1),
        ]
        # The floor keeps duplicates, whose distance is rounding error, from dominating a mean.
        floor = 1e-4 * np.median(np.vecdot(centered, centered)) + np.finfo(np.float32).tiny
        return np.asarray(np.log(np.maximum(distances, floor), dtype=np.float64).mean(axis=1))

    def get_list_numbers(self) -> NDArray[np.int32]:
        """Return the inverted list of each row."""
        import faiss

        lists, list_numbers = self.faiss_index.invlists, np.empty(self.row_count, np.int32)
        for number in range(self.quantizer.list_count):
            if size := lists.list_size(number):
                list_numbers[faiss.rev_swig_ptr(lists.get_ids(number), size)] = number
        return list_numbers

    def to_arrays(self, live_mask: Mask) -> dict[str, NDArray[Any]]:
        """Serialize the quantizer and the live rows, renumbered. The keys are a stored format."""
        is_live = live_mask[: self.row_count]
        arrays = {field.name: getattr(self.quantizer, field.name) for field in fields(Quantizer)}
        list_numbers, codes = self.get_list_numbers(), _unpack_codes(self.faiss_index)
        return arrays | {"list_numbers": list_numbers[is_live], "codes": codes[is_live]}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], dimension: int) -> Self:
        """Deserialize `to_arrays`. Raises `ValueError` or `KeyError` if `arrays` is invalid."""
        quantizer = Quantizer(*(np.array(arrays[f.name], np.float32) for f in fields(Quantizer)))
        list_numbers, codes = arrays["list_numbers"], arrays["codes"]
        subvector_count, _, width = quantizer.codebooks.shape
        # FAISS reads these arrays through raw pointers.
        expected_shapes = {
            "mean": (dimension,),
            "components": (subvector_count * width, dimension),
            "centroids": (max(quantizer.list_count, 1), subvector_count * width),
            "codebooks": (max(subvector_count // 2, 1) * 2, 2**CODE_BITS, max(width, 1)),
            "list_numbers": (len(codes),),
            "codes": (len(codes), subvector_count // 2),
        }
        for key, shape in expected_shapes.items():
            if arrays[key].shape != shape or not np.isfinite(arrays[key]).all():
                raise ValueError(f"{key} must be finite of shape {shape}, got {arrays[key].shape}")
        if ((list_numbers < 0) | (list_numbers >= quantizer.list_count)).any():
            raise ValueError(f"list_numbers must be in [0, {quantizer.list_count})")
        return cls(quantizer, _create_faiss_index(quantizer, list_numbers, codes))


@lru_cache
def _create_search_parameters(probe_count: int) -> Any:
    import faiss

    return faiss.SearchParametersIVF(nprobe=probe_count)  # type: ignore[call-arg]


def _create_faiss_index(
    quantizer: Quantizer, list_numbers: NDArray[np.int32], codes: NDArray[np.uint8]
) -> Any:
    """Fill an `IndexIVFPQ` with existing codes, and let FAISS convert it to fast-scan blocks."""
    import faiss

    list_count, dimension = quantizer.centroids.shape
    coarse = faiss.IndexFlatL2(dimension)
    coarse.add(quantizer.centroids)
    source = faiss.IndexIVFPQ(coarse, dimension, list_count, len(quantizer.codebooks), CODE_BITS)
    faiss.copy_array_to_vector(quantizer.codebooks.ravel(), source.pq.centroids)
    # Without residual coding, one lookup table serves all the lists that a query probes.
    source.by_residual, source.is_trained, source.ntotal = False, True, len(codes)
    ends = np.cumsum(np.bincount(list_numbers, minlength=list_count))
    for number, rows in enumerate(np.split(np.argsort(list_numbers, kind="stable"), ends[:-1])):
        if len(rows):
            list_codes = np.ascontiguousarray(codes[rows], np.uint8)
            pointers = faiss.swig_ptr(rows), faiss.swig_ptr(list_codes)
            source.invlists.add_entries(number, len(rows), *pointers)  # type: ignore[union-attr]
    with limit_faiss_threads():
        converted = faiss.IndexIVFPQFastScan(source)
    converted.orig_invlists = None
    # `converted` borrows `coarse`; its clone owns a copy.
    return faiss.clone_index(converted)


def _unpack_codes(index: Any) -> NDArray[np.uint8]:
    """Return the (n, code_size) codes of a fast-scan index, in row order."""
    import faiss
    from faiss.contrib.inspect_tools import get_invlist

    packer = faiss.downcast_InvertedLists(index.invlists).packer  # type: ignore[attr-defined]
    codes = np.empty((index.ntotal, packer.code_size), np.uint8)
    for number in range(index.nlist):
        rows, blocks = get_invlist(index.invlists, number)  # type: ignore[no-untyped-call]
        unpacked = np.zeros((len(blocks), packer.nvec, packer.code_size), np.uint8)
        for block, output in zip(blocks, unpacked, strict=True):
            packer.unpack_all(faiss.swig_ptr(block), faiss.swig_ptr(output))
        codes[rows] = unpacked.reshape(-1, packer.code_size)[: len(rows)]
    return codes
