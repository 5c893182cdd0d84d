"""Store locations on either backend, and minimal rows to insert."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sqlalchemy import select

from stream_pca.records.gallery import FaceRole, FaceSample
from stream_pca.records.pipeline import PipelineConfig
from stream_pca.schemas.events import Sighting
from stream_pca.settings.secrets import SecretUrl
from stream_pca.storage import Store, schema
from stream_pca.storage.backends.base import StoreTimeouts
from stream_pca.storage.restore import stage_restore

FINGERPRINT = "test"

SHORT_TIMEOUTS = StoreTimeouts(busy_s=0.3, exclusive_s=0.1)
"""For an operation that is expected to time out."""


@dataclass
class StoreLocation:
    """The arguments of a `Store` that may not exist yet."""

    directory: Path
    url: str | None = None

    @property
    def secret_url(self):
        return self.url and SecretUrl(self.url)

    def open_store(self, **options):
        return Store(self.directory, self.secret_url, **options)

    def start_process(self, script, *, synchronize=False, prelude=""):
        """Run `script` in a subprocess, with `location`, `store` and this module's names defined.

        `prelude` runs before the store is opened. With `synchronize`, the process then prints a
        line and blocks until its standard input is closed.
        """
        header = "from tests.storage.stores import *\n" + prelude
        header += "print(); sys.stdin.read()\n" if synchronize else ""
        header += f"location = StoreLocation(Path({str(self.directory)!r}), {self.url!r})\n"
        header += "store = location.open_store()\n"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, "-u", "-c", header + script]
        return subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes)

    def start_concurrent_processes(self, script, process_count):
        """Start processes that open the store at the same moment."""
        processes = [self.start_process(script, synchronize=True) for _ in range(process_count)]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            process.stdin.close()
        return processes


def create_sample(crop=b"jpeg", *, passes_quality_gate=True, group_id=None):
    embedding, group_id = np.arange(8, dtype=np.float32), group_id or os.urandom(16)
    return FaceSample(group_id, embedding, FINGERPRINT, crop, 0.5, passes_quality_gate)


def create_sighting(**fields):
    defaults = {"time": 1.0, "source": "door", "name": None, "person_id": None}
    return Sighting(**defaults | {"score": 0.5, "box": (1, 2, 3, 4), "generation": 1} | fields)


def add_person(tx, name, *samples):
    """Enroll `samples`, by default one, and return the person's id."""
    tx.state.set_pipeline_config(PipelineConfig(), FINGERPRINT)
    person_id, samples = tx.people.find_or_add_person(name), samples or [create_sample()]
    tx.faces.add_faces(samples, FaceRole.ENROLLED, now=0, weight=1, person_id=person_id)
    return person_id


def add_sighting(tx, person_id=None, *, sample=None, **fields):
    """Store a sighting with one face, and return its id."""
    sample = sample or create_sample()
    tx.state.set_pipeline_config(PipelineConfig(), FINGERPRINT)
    sighting = tx.events.add_event(create_sighting(person_id=person_id, **fields), sample.group_id)
    tx.faces.add_faces([sample], FaceRole.SIGHTED, now=sighting.time, event_id=sighting.id)
    return sighting.id


def read_tables(store):
    """Return all rows by table name."""
    with store.backend.begin_transaction(write=False) as connection:
        return {
            table.name: connection.execute(select(table).order_by(*table.primary_key)).all()
            for table in schema.metadata.sorted_tables
        }


def run_sql(store, statement):
    with store.backend.begin_transaction(write=True) as connection:
        connection.exec_driver_sql(statement)


def restore_backup(file, location, *, overwrite=False, now=0.0, **options):
    url = location.secret_url
    with stage_restore(file, location.directory, url, overwrite=overwrite, now=now, **options):
        pass
