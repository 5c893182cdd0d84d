"""Memoizes pure functions that most tests would otherwise compute again with the same arguments.

Subprocesses are unaffected, so tests of the command also cover the code without these caches.
"""

from collections import OrderedDict
from functools import cache, lru_cache
from hashlib import sha256
from threading import Lock

import numpy as np
from sqlalchemy.util import LRUCache

from stream_pca import synthetic
from stream_pca.pretrained import load_pretrained_model
from stream_pca.storage.backends import sqlite_files
from stream_pca.subspace import Subspace
from stream_pca.vectors.whitening import Whitener

MAX_SPRITE_COUNT = 128
"""The usual shots of the four people in `tests.scenes`, at 0.8 MB each."""

MAX_WHITENER_COUNT = 6


def install_caches(monkeypatch):
    render_sprite = lru_cache(MAX_SPRITE_COUNT)(synthetic._render_sprite.__wrapped__)
    monkeypatch.setattr(synthetic, "_render_sprite", render_sprite)
    create_subspace = _memoize_pretrained_subspace(Subspace.from_moments)
    monkeypatch.setattr(Subspace, "from_moments", staticmethod(create_subspace))
    create_whitener = _memoize_whiteners(Whitener.from_clamped_subspace)
    monkeypatch.setattr(Whitener, "from_clamped_subspace", staticmethod(create_whitener))
    create_engine = _share_compiled_statements(sqlite_files.create_file_engine)
    monkeypatch.setattr(sqlite_files, "create_file_engine", create_engine)


def _memoize_pretrained_subspace(create_subspace):
    """A new store, a refit and the face index each start from the pretrained subspace."""
    model = load_pretrained_model()
    moments = (
        model.mean,
        model.components,
        model.variances,
        model.total_variance,
        model.sample_count,
    )
    get_pretrained_subspace = cache(lambda: create_subspace(*moments))

    def get_subspace(*arguments, **keywords):
        if list(map(id, arguments)) == list(map(id, moments)):
            return get_pretrained_subspace()
        return create_subspace(*arguments, **keywords)

    return get_subspace


def _memoize_whiteners(create_whitener):
    """Every new store, and every copy of a template, has the same subspace."""
    whiteners, lock = OrderedDict(), Lock()

    def get_whitener(subspace, reference, regularization):
        key = _hash_moments(subspace), reference, regularization
        with lock:
            whitener = whiteners.pop(key, None)
        whitener = whitener or create_whitener(subspace, reference, regularization)
        with lock:
            whiteners[key] = whitener
            if len(whiteners) > MAX_WHITENER_COUNT:
                whiteners.popitem(last=False)
        return whitener

    return get_whitener


def _hash_moments(moments):
    digest = sha256()
    for values in (moments.mean, moments.components, moments.variances, moments.total_variance):
        digest.update(np.ascontiguousarray(values))
    return digest.digest()


class _CompiledStatements(LRUCache):
    """A key starts with its engine's dialect object. Those of all SQLite engines are equivalent."""

    def get(self, key, default=None):
        return super().get(key[1:], default)

    def __setitem__(self, key, statement):
        super().__setitem__(key[1:], statement)


def _share_compiled_statements(create_engine):
    statements = _CompiledStatements(capacity=1000)

    def create_sharing_engine(*arguments, **options):
        engine = create_engine(*arguments, **options)
        engine.update_execution_options(compiled_cache=statements)
        return engine

    return create_sharing_engine
