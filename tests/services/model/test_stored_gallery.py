"""A process loads the stored templates and index, and reads only the people changed since."""

import numpy as np
import pytest

from stream_pca import Recognizer, Settings
from stream_pca.recognition import templates
from stream_pca.records.gallery import FaceRole, FaceSample
from stream_pca.storage.repositories.embeddings import EmbeddingRepository
from stream_pca.vectors.paging import PAGE_SIZE
from tests.postgres import postgres  # noqa: F401 (a fixture)
from tests.scenes import ANA, render_portraits
from tests.storage.stores import read_tables, run_sql

PERSON_COUNT, FACES_PER_PERSON, MIN_UNSAVED_FACES = 150, 2, 20
NAME = "Cyrano de Bergerac"
SKIP_SQLITE_IDS = "UPDATE sqlite_sequence SET seq = {} WHERE name = 'people'"


class Gallery:
    """A store of random embeddings. `NAME` is alone in the first page of templates."""

    def __init__(self, directory, url=None, features="pixels"):
        self.directory, self.settings = directory, Settings(database=url, features=features)
        self.rng = np.random.default_rng(0)
        self.writer = self.open_recognizer()
        self.store = self.writer.services.store
        self.spec = self.writer.services.model_loader.ensure_model_loaded()[0].spec
        self.add_people([NAME])
        skip_ids = "ALTER SEQUENCE people_id_seq RESTART WITH {}" if url else SKIP_SQLITE_IDS
        run_sql(self.store, skip_ids.format(PAGE_SIZE))
        self.add_people(f"Person {number}" for number in range(1, PERSON_COUNT))
        self.writer.catch_up()

    def open_recognizer(self):
        recognizer = Recognizer(self.directory, self.settings)
        recognizer.services.model_cache.stored_gallery.min_unsaved_faces = MIN_UNSAVED_FACES
        return recognizer

    def add_people(self, names):
        with self.store.write() as tx:
            for name in names:
                embeddings = self.rng.random((FACES_PER_PERSON, self.spec.dimension), np.float32)
                samples = [
                    FaceSample(self.rng.bytes(16), row, self.spec.fingerprint, b"jpeg", 1.0, True)
                    for row in embeddings
                ]
                person_id = tx.people.find_or_add_person(name)
                tx.faces.add_faces(samples, FaceRole.ENROLLED, now=0, weight=0, person_id=person_id)

    def load_and_verify(self, *, repair=False):
        """Compare a new process's gallery with the embeddings. Return the names that it read."""
        read_names, iterate_identities = [], EmbeddingRepository.iterate_identities

        def record_names(repository, names):
            read_names.extend(names.values())
            return iterate_identities(repository, names)

        with self.open_recognizer() as reader, pytest.MonkeyPatch.context() as patched:
            patched.setattr(EmbeddingRepository, "iterate_identities", record_names)
            loader, cache = reader.services.model_loader, reader.services.model_cache
            matcher = (loader.ensure_snapshot_loaded() if repair else cache.refresh()).matcher
        with self.store.read() as tx:
            identities = list(tx.embeddings.iterate_identities(tx.people.list_names()))
        assert list(matcher.templates) == [identity.id for identity in identities]
        expected = templates.build_templates(identities, matcher.comparator.whitener)
        for actual, template in zip(matcher.templates.values(), expected, strict=True):
            assert actual.name == template.name
            directions = [templates.dequantize_templates([each]) for each in (actual, template)]
            assert np.abs(directions[0] - directions[1]).max() < 0.002
        for identity in (*identities[:3], *identities[-3:]):
            assert matcher.match_face(identity.faces.embeddings[0]).person_id == identity.id
        return read_names

    def list_fragments(self):
        """Return byte strings of the name, the template and any binary code of `NAME`."""
        gallery = self.writer.services.model_cache.refresh().matcher.templates
        words = list(gallery[1].quantized_directions[0, :480].reshape(-1, 32))
        if (codes := gallery.index.to_arrays().get("codes_0")) is not None:
            words += list(codes[:, 0])
        return [NAME.encode(), *(word.tobytes() for word in words)]

    def find_fragments(self, fragments):
        content = b"".join(path.read_bytes() for path in self.directory.iterdir())
        return [fragment for fragment in fragments if fragment in content]


@pytest.fixture
def gallery(tmp_path):
    instance = Gallery(tmp_path / "gallery")
    with instance.writer:
        yield instance


def test_small_gallery_stores_nothing(recognizer):
    recognizer.enroll("Ana", *render_portraits(ANA))
    recognizer.rebuild()
    assert read_tables(recognizer.services.store)["gallery_parts"] == []


def test_load_reads_only_the_changed_people_and_writes_nothing(gallery):
    assert gallery.load_and_verify() == []
    gallery.add_people(["Zoë"])
    gallery.writer.rename("Person 1", "Renamed")
    tables = read_tables(gallery.store)
    assert gallery.load_and_verify(repair=True) == ["Renamed", "Zoë"]
    assert read_tables(gallery.store) == tables


def test_maintenance_saves_many_new_people(gallery):
    gallery.add_people(f"Newcomer {number}" for number in range(MIN_UNSAVED_FACES))
    with gallery.open_recognizer() as other:
        other.catch_up()
    assert gallery.load_and_verify() == []


def test_each_generation_replaces_the_copy(gallery):
    old_parts = read_tables(gallery.store)["gallery_parts"]
    gallery.writer.rebuild()
    new_parts = read_tables(gallery.store)["gallery_parts"]
    assert len(new_parts) == len(old_parts) == 3
    assert not {part.key for part in new_parts} & {part.key for part in old_parts}
    assert gallery.load_and_verify() == []


def test_merge_and_remove_face_are_reflected_and_leave_no_template(gallery):
    name, *fragments = gallery.list_fragments()
    gallery.writer.remove_face(gallery.writer.faces(NAME)[0].id)
    chunks = b"".join(row.content for row in read_tables(gallery.store)["gallery_chunks"])
    assert not any(fragment in chunks for fragment in (name, *fragments))
    assert gallery.load_and_verify(repair=True) == [NAME]
    gallery.writer.merge(NAME, "Person 1")
    gallery.load_and_verify(repair=True)
    assert gallery.load_and_verify() == []


FLIP_BYTES = (
    "UPDATE gallery_chunks SET content = CAST(substr(content, 1, 999) || 'damage' ||"
    " substr(content, 1006) AS BLOB) WHERE part_id LIKE '%/{}'"
)
DEFECTS = {
    "absent, as after a migration": ("DELETE FROM gallery_parts", PERSON_COUNT),
    "page": (FLIP_BYTES.format(1), PERSON_COUNT - 1),
    "index": (FLIP_BYTES.format("index"), 0),
    "revision": ("UPDATE gallery_parts SET revision = 9999", PERSON_COUNT),
}


def test_damaged_copy_is_ignored_and_only_a_repair_replaces_it(gallery):
    for statement, read_count in DEFECTS.values():
        run_sql(gallery.store, statement)
        tables = read_tables(gallery.store)
        assert len(gallery.load_and_verify()) == read_count
        assert read_tables(gallery.store) == tables
        gallery.load_and_verify(repair=True)
        assert read_tables(gallery.store) != tables
        assert gallery.load_and_verify() == []


def test_copy_of_another_template_version_is_replaced(gallery, monkeypatch):
    monkeypatch.setattr(templates, "TEMPLATE_VERSION", templates.TEMPLATE_VERSION + 1)
    assert len(gallery.load_and_verify(repair=True)) == PERSON_COUNT
    assert len(read_tables(gallery.store)["gallery_parts"]) == 3


def test_forget_erases_the_copy_also_through_restore(gallery, tmp_path):
    fragments = gallery.find_fragments(gallery.list_fragments())
    assert len(fragments) > 12
    gallery.writer.backup(backup := tmp_path / "backup")
    stale_snapshot = gallery.writer.services.model_cache.refresh()
    gallery.writer.forget(NAME)
    gallery.writer.services.model_cache.stored_gallery.save_if_due(stale_snapshot)
    assert gallery.find_fragments(fragments) == []
    assert len(read_tables(gallery.store)["gallery_parts"]) == 2
    assert gallery.load_and_verify() == []
    gallery.writer.close()
    assert Recognizer.restore(backup, gallery.directory, overwrite=True).forgotten_count == 1
    assert gallery.find_fragments(fragments) == []
    gallery.load_and_verify()


def test_restore_keeps_the_current_parts_and_no_outdated_one(gallery, tmp_path):
    gallery.writer.rename(NAME, "Renamed")
    gallery.writer.backup(backup := tmp_path / "backup")
    gallery.writer.rename("Person 1", "Not in the backup")
    gallery.writer.close()
    Recognizer.restore(backup, gallery.directory, overwrite=True)
    assert gallery.load_and_verify() == ["Renamed"]


def test_postgres_stores_and_erases_the_copy(postgres, tmp_path):  # noqa: F811
    gallery = Gallery(tmp_path / "host", url := postgres.new_database(), "gradients")
    with gallery.writer:
        assert gallery.load_and_verify() == []
        fragments = gallery.list_fragments()
        files = postgres.read_database_files(url)
        assert sum(fragment in files for fragment in fragments) > 18
        gallery.writer.forget(NAME)
        files = postgres.read_database_files(url)
        assert not any(fragment in files for fragment in fragments)
        assert gallery.load_and_verify() == []
