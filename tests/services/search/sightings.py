"""Sightings with synthetic embeddings, which need no image processing."""

import os

import numpy as np

from stream_pca.recognition.decision import Match
from stream_pca.recognition.sightings import NewSighting
from stream_pca.records.gallery import FaceSample
from stream_pca.records.images import Box


def generate_faces(recognizer, person_count, visit_count, seed=0):
    """Return (person_count, visit_count, dimension) embeddings, which correlate 0.8 per person."""
    snapshot, _ = recognizer.services.model_loader.ensure_model_loaded()
    mean, rng = snapshot.comparator.whitener.mean, np.random.default_rng(seed)
    identities = rng.standard_normal((person_count, 1, len(mean)), np.float32)
    noise = rng.standard_normal((person_count, visit_count, len(mean)), np.float32)
    return mean + 0.1 * (identities + 0.5 * noise)


def record_embeddings(recognizer, embeddings):
    """Store one stranger's sighting per embedding in one transaction, and return the events."""
    fingerprint, now = (
        recognizer.services.model_cache.snapshot.spec.fingerprint,
        recognizer.services.clock(),
    )
    samples = [FaceSample(os.urandom(16), row, fingerprint, b"", 1.0, True) for row in embeddings]
    decisions = [
        NewSighting("door", now, Match(), Box(0, 0, 9, 9), 1, [sample], is_static=True)
        for sample in samples
    ]
    return recognizer.services.recording.record_decisions(decisions)


def search_embedding(recognizer, embedding, limit=None):
    """Return the ids of the sightings that a search for `embedding` finds."""
    snapshot, _ = recognizer.services.model_loader.ensure_model_loaded()
    return [s.id for s in recognizer.services.search.search_embedding(snapshot, embedding, limit)]
