"""Agreement of each index with an exact search, for real probes among many synthetic people."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import cv2
import numpy as np

from stream_pca import Settings
from stream_pca.recognition.gallery_index import SHORTLIST_SIZE, GalleryIndex
from stream_pca.recognition.matcher import GalleryMatcher
from stream_pca.recognition.templates import IdentityTemplate
from stream_pca.records.embedders import EmbedderSpec, IndexKind
from stream_pca.records.gallery import EmbeddingBatch, EnrolledIdentity
from stream_pca.records.pipeline import PipelineConfig
from stream_pca.services.model.generations import create_initial_subspace
from stream_pca.vision.pipeline import FacePipeline
from tools.bench.stores import sample_deviations
from tools.bench.timing import BenchmarkConfig, format_duration, print_row

PERSON_COUNTS = {"gradients": 20_000, "pixels": 6000, "neural": 200_000}
BATCH_SIZE, STRANGER_COUNT = 2000, 450

LabeledEmbeddings = tuple[np.ndarray, np.ndarray]


def benchmark_shortlists(config: BenchmarkConfig) -> None:
    for features, person_count in PERSON_COUNTS.items():
        networks = (config.detector, config.embedder) if features == "neural" else ()
        pipeline = FacePipeline(PipelineConfig(features, False, *networks))
        gallery, probes, (strangers, _) = (
            _embed_photos(pipeline, config.data_directory / "lfw" / name)
            for name in ("gallery", "probes", "strangers")
        )
        compare_indexes(pipeline.spec, person_count, gallery, probes, strangers)


def compare_indexes(
    spec: EmbedderSpec,
    person_count: int,
    gallery: LabeledEmbeddings,
    probes: LabeledEmbeddings,
    strangers: np.ndarray,
) -> None:
    """Print one row per index. The synthetic people have the covariance of real faces."""
    matcher = _create_matcher(spec, person_count, gallery, strangers)
    templates, (embeddings, labels) = matcher.templates, probes
    true_ids = np.searchsorted(np.unique(gallery[1]), labels)

    def match_probes(indexed: GalleryIndex) -> tuple[np.ndarray, np.ndarray]:
        matches = list(map(replace(matcher, templates=indexed).match_face, embeddings))
        return np.array([m.person_id for m in matches]), np.array([m.accepted for m in matches])

    # An untrained index is an exact scan, which is much faster for all probes at once.
    queries = matcher.comparator.whitener.normalize_vectors(embeddings)
    shortlists = iter(templates.index.search_neighbors(queries, SHORTLIST_SIZE)[1][:, None])
    exact_index = SimpleNamespace(search_neighbors=lambda *_: (None, next(shortlists)))
    exact_ids, exact_accepted = match_probes(replace(templates, index=exact_index))
    is_right = exact_ids == true_ids
    for index_kind in get_args(IndexKind):
        indexed = replace(GalleryIndex.create_empty(index_kind), pages=templates.pages)
        indexed = indexed.index_all_templates().project_templates(matcher.comparator.subspace)
        start_s = time.process_time()
        ids, accepted = match_probes(indexed)
        print_row(
            f"{spec.fingerprint}, {person_count:,} people, {index_kind}",
            format_duration((time.process_time() - start_s) / len(ids)),
            f"{(ids == exact_ids).sum()} of {len(ids)} the same",
            f"{(ids == true_ids)[is_right].sum()} of {is_right.sum()} still right",
            f"{(accepted != exact_accepted).sum()} other decisions, {exact_accepted.sum()} named",
        )


def _create_matcher(
    spec: EmbedderSpec, person_count: int, gallery: LabeledEmbeddings, strangers: np.ndarray
) -> GalleryMatcher:
    """The real people have the ids from 0, in the order of their labels."""
    (embeddings, labels), subspace = gallery, create_initial_subspace(spec)
    if subspace.n_components:

        def sample_faces(seed: int) -> np.ndarray:
            return subspace.mean + sample_deviations([seed, 7], BATCH_SIZE)
    else:
        mean = strangers.mean(axis=0)
        deviations = (strangers - mean) / len(strangers) ** 0.5

        def sample_faces(seed: int) -> np.ndarray:
            shape = BATCH_SIZE, len(deviations)
            return mean + np.random.default_rng(seed).standard_normal(shape, "f") @ deviations

        rows = np.vstack([embeddings, strangers, sample_faces(0)[:1200]])
        subspace = subspace.update(rows, rank=min(Settings().learning.components, spec.dimension))
    no_faces = _create_batch(embeddings[:0])
    matcher = GalleryMatcher.create_empty(1, subspace, spec.calibration_profile, no_faces, 0.01)
    identities = [
        EnrolledIdentity(person_id, label, _create_batch(embeddings[labels == label]), no_faces)
        for person_id, label in enumerate(np.unique(labels))
    ]
    ids = range(len(identities), len(identities) + person_count)
    templates = GalleryIndex().apply_changes(_iterate_templates(matcher, sample_faces, ids))
    return replace(matcher, templates=templates).apply_changes(1, identities)


def _iterate_templates(
    matcher: GalleryMatcher, sample_faces: Callable[[int], np.ndarray], ids: range
) -> Iterator[IdentityTemplate]:
    for start in ids[::BATCH_SIZE]:
        directions = matcher.comparator.whitener.normalize_vectors(sample_faces(start))[:, None]
        steps = np.abs(directions).max(axis=2) / 127
        quantized = np.rint(directions / steps[..., None]).astype(np.int8)
        concentrations, no_negatives = np.ones(1, np.float32), directions[:0, 0].copy()
        for row, person_id in enumerate(range(start, start + BATCH_SIZE)):
            arrays = quantized[row], steps[row], concentrations
            yield IdentityTemplate(person_id, "", *arrays, 0.0, no_negatives)


def _create_batch(embeddings: np.ndarray) -> EmbeddingBatch:
    face_ids = tuple(range(len(embeddings)))
    return EmbeddingBatch(face_ids, tuple(b"%d" % face_id for face_id in face_ids), embeddings)


def _embed_photos(pipeline: FacePipeline, directory: Path) -> LabeledEmbeddings:
    """Return the embedding of each photo's central face, and the name of its directory."""
    faces, labels = [], []
    for path in sorted(directory.rglob("*.jpg"))[:STRANGER_COUNT]:
        image = cv2.imread(str(path))
        if detected := pipeline.detect_faces(image):
            centers = [(f.box.x + f.box.w / 2, f.box.y + f.box.h / 2) for f in detected]
            faces.append(detected[np.abs(np.subtract(centers, len(image) / 2)).sum(1).argmin()])
            labels.append(path.parent.name)
    return pipeline.embed_faces(faces), np.array(labels)
