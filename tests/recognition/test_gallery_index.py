from dataclasses import fields, replace

import numpy as np
import pytest

from stream_pca.recognition.gallery_index import SHORTLIST_SIZE, GalleryIndex
from stream_pca.recognition.templates import IdentityTemplate
from stream_pca.subspace import Subspace
from stream_pca.vectors.whitening import l2_normalize
from tests.recognition.galleries import DIMENSION, generate_embeddings

INDEX_KINDS = ("projected", "hamming")


def create_template(person_id, directions, negative_count=0):
    directions = l2_normalize(directions)
    steps = np.abs(directions).max(axis=1) / 127
    quantized = np.rint(directions / steps[:, None]).astype(np.int8)
    name, negatives = f"Zoë {person_id}", directions[:negative_count]
    return IdentityTemplate(person_id, name, quantized, steps, 2 * steps, 0.25, negatives)


def list_shortlist_ids(gallery, query):
    return [template.id for template in gallery.select_shortlist(query)]


@pytest.mark.parametrize("index_kind", INDEX_KINDS)
def test_every_version_equals_a_dictionary_with_the_same_changes(index_kind):
    rng, people = np.random.default_rng(1), iter(generate_embeddings(1, 600, 3, genuine=0))
    gallery = replace(GalleryIndex.create_empty(index_kind), page_size=64)
    expected, versions = {}, []
    for _ in range(15):
        ids = rng.choice(500, 60, replace=False).tolist()
        upserts = {
            key: create_template(key, next(people)[: rng.integers(1, 4)], rng.integers(3))
            for key in ids[:40]
        }
        gallery = gallery.apply_changes(upserts.values(), ids[35:])
        expected = {key: each for key, each in expected.items() if key not in ids} | upserts
        versions.append((gallery, expected))
    assert len(expected) > SHORTLIST_SIZE
    for gallery, expected in versions[::7]:
        assert list(gallery) == sorted(expected)
        assert gallery.find_missing_ids(range(500)) == [i for i in range(500) if i not in gallery]
        for key, template in expected.items():
            for name in (field.name for field in fields(template)):
                assert np.array_equal(getattr(gallery[key], name), getattr(template, name))
        for key in list(expected)[::10]:
            query = expected[key].quantized_directions[-1].astype(np.float32)
            assert list_shortlist_ids(gallery, query).count(key) == 1


def test_change_shares_the_unmodified_pages():
    templates = [create_template(*each) for each in enumerate(generate_embeddings(0, 11, 1))]
    old = GalleryIndex(page_size=10).apply_changes(templates[:10])
    assert old.apply_changes(templates[10:]).pages[0] is old.pages[0]


@pytest.mark.parametrize("learned_count", [5, 2000])
def test_large_gallery_is_projected_and_agrees_with_exact_search(learned_count):
    people = generate_embeddings(0, 5000, 2, genuine=0.5)
    subspace = Subspace.create_empty(DIMENSION)
    if learned_count:
        subspace = subspace.update(people[:learned_count, 0], rank=100)
    templates = [create_template(*each) for each in enumerate(people[:, :1])]
    gallery = GalleryIndex().apply_changes(templates[:-1]).project_templates(subspace)
    assert None not in gallery.index.trained.plans
    components = gallery.index.trained.codes.quantizer.components
    assert len(components) == (100 if learned_count == 2000 else DIMENSION)
    gallery = replace(gallery, index=gallery.index.from_arrays(gallery.index.to_arrays()))
    assert gallery.project_templates(subspace).index is gallery.index
    gallery, probes = gallery.apply_changes(templates[-1:], [0]), people[24::25, 1]
    expected_ids = (probes @ l2_normalize(people[:, 0]).T).argmax(axis=1)
    shortlists = [list_shortlist_ids(gallery, probe) for probe in probes]
    assert np.mean([key in ids for key, ids in zip(expected_ids, shortlists, strict=True)]) >= 0.99
    assert 4999 in list_shortlist_ids(gallery, people[4999, 0])
    assert 0 not in list_shortlist_ids(gallery, people[0, 0])
