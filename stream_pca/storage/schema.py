"""The tables. A change to a released format increments `STORE_FORMAT` and needs a migration.

Table, column and index names are released, so several differ from the terms used in Python.
"""

import secrets
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    func,
    literal_column,
)

from stream_pca.storage.columns import EscapedText, JsonText, RowId

STORE_FORMAT = 2

metadata = MetaData()


def _copy_time(context: Any) -> float:
    return float(context.get_current_parameters()["time"])


state = Table(  # one row
    "state",
    metadata,
    Column("format", Integer, nullable=False),
    Column("store_id", Text, nullable=False),
    Column("recipe", JsonText),  # the pipeline configuration
    Column("revision", Integer, nullable=False, default=0),
    Column("fingerprint", Text),
    Column("erasing", Integer, nullable=False, default=0),  # the number of pending erasures
    Column("retention", JsonText, nullable=False, default={}),
    Column("calibration", JsonText),  # a cache, so that `status` does not load the gallery
    Column("session_salt", Text, nullable=False, server_default=""),  # a restore replaces it
)

# Without AUTOINCREMENT, SQLite would reuse a forgotten person's id, and could assign to a new
# face or event an id that a cursor has already passed.
people = Table(
    "people",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("name", EscapedText, nullable=False, unique=True),
    Column("revision", Integer, nullable=False, index=True),
    # The case-folded name. Not unique: a format 1 store can hold both "Ana" and "ana".
    Column("name_key", EscapedText, nullable=False, server_default="", index=True),
    sqlite_autoincrement=True,
)

events = Table(
    "events",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("time", Double, nullable=False, index=True),  # of a sighting: the capture time
    Column("source", EscapedText),
    Column("person_id", ForeignKey("people.id", ondelete="CASCADE")),
    Column("detail", JsonText, nullable=False),
    Column("visit", LargeBinary, unique=True),  # a sighting's group id, which deduplicates it
    Column("dismissed", Boolean, nullable=False, default=False),  # from the groups of strangers
    Column("non_face_id", BigInteger),  # the `non_faces.dismissal_id` that hides this sighting
    Column("end_time", Double, nullable=False, default=_copy_time, server_default="0"),
    # When the event was processed. Retention counts from it.
    Column("stored_at", Double, nullable=False, default=_copy_time, server_default="0", index=True),
    Column("stranger_id", BigInteger),  # the group of strangers; kept when the sighting is named
    Column("visit_number", Integer),  # the position in that group, from 1
    Column("label", Text),  # a `SightingLabel`, once a user has changed `person_id`
    Index("ix_events_last_seen", "person_id", "end_time", "time"),
    # One for each filter of the log. Each ends in the log's order, so that no page is sorted.
    Index("ix_events_source_time", "source", "time", "id"),
    Index("ix_events_person_time", "person_id", "time", "id"),
    Index("ix_events_person_source_time", "person_id", "source", "time", "id"),
    sqlite_autoincrement=True,
)

faces = Table(
    "faces",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("role", Text, nullable=False),
    Column("person_id", ForeignKey("people.id", ondelete="CASCADE")),
    Column("event_id", ForeignKey("events.id", ondelete="CASCADE"), index=True),
    Column("origin", LargeBinary, index=True),  # the content hash of the source file
    Column("visit", LargeBinary, nullable=False),  # the group id
    Column("quality", Double, nullable=False),
    Column("sound", Boolean, nullable=False),  # passes the quality gate
    Column("stranger", Boolean, nullable=False),  # passes that gate, and is not identified
    Column("weight", Double),  # the PCA sample weight; null until training assigns it
    Column("added_at", Double, nullable=False),
    Column("size", Integer, nullable=False),  # the bytes of the crop and the embedding
    Index("ix_faces_person", "person_id", "role"),
    Index("ix_faces_role", "role", "id"),
    Index("ix_faces_age", "role", "added_at"),
    sqlite_autoincrement=True,
)

AUTOINCREMENT_TABLES = ("people", "events", "faces")

# A partial index is used only by a query that repeats its condition, without bound parameters.
IS_STATUS_EVENT = events.c.kind != literal_column("'sighting'")
IS_TRAINING_FACE = func.coalesce(faces.c.weight, literal_column("1")) > literal_column("0")
Index("ix_events_news", events.c.kind, events.c.id, sqlite_where=IS_STATUS_EVENT)
Index("ix_events_non_face", events.c.non_face_id, sqlite_where=events.c.non_face_id.is_not(None))
Index(
    "ix_events_stranger",
    events.c.stranger_id,
    events.c.id,
    sqlite_where=events.c.stranger_id.is_not(None),
)
Index("ix_faces_lessons", faces.c.id, faces.c.weight, sqlite_where=IS_TRAINING_FACE)
Index("ix_faces_strangers", faces.c.stranger, faces.c.id)

# Updated with the rows, so that counting needs no scan: the counts "people", "events/KIND" and
# "faces/ROLE", and the sum of sizes "bytes/ROLE".
counters = Table(
    "tallies",
    metadata,
    Column("name", Text, primary_key=True),
    Column("total", BigInteger, nullable=False),
)

# Blobs are stored outside `faces`, so that listing and counting do not read their pages.
crops = Table(
    "crops",
    metadata,
    Column("face_id", ForeignKey("faces.id", ondelete="CASCADE"), primary_key=True),
    Column("jpeg", LargeBinary, nullable=False),
)

# The sightings of one image share its scene, which is deleted with the first of them.
scenes = Table(
    "scenes",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    Column("event_id", ForeignKey("events.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("face_id", BigInteger, nullable=False),  # the highest then, for `ExpiryCutoff.after_id`
    Column("stored_at", Double, nullable=False, index=True),
    Column("size", Integer, nullable=False),  # the bytes of the JPEG and of its faces' vectors
    Column("jpeg", LargeBinary, nullable=False),
    Index("ix_scenes_face", "face_id", "size"),
)

sighting_scenes = Table(
    "sighting_scenes",
    metadata,
    Column("event_id", ForeignKey("events.id", ondelete="CASCADE"), primary_key=True),
    Column("scene_key", ForeignKey("scenes.key", ondelete="CASCADE"), nullable=False, index=True),
)

# Who is in view in each scene. A row outlives the sighting and the person id that it refers to.
scene_faces = Table(
    "scene_faces",
    metadata,
    Column("scene_key", ForeignKey("scenes.key", ondelete="CASCADE"), primary_key=True),
    Column("key", LargeBinary, primary_key=True),
    Column("visit", LargeBinary, index=True),  # the group id of the face's sighting
    Column("person_id", BigInteger),
    Column("fingerprint", Text, nullable=False),
    Column("vector", LargeBinary, nullable=False),
)

# The group ids of visits that continue a sighting of another file.
joined_groups = Table(
    "joined_groups",
    metadata,
    Column("visit", LargeBinary, primary_key=True),
    Column("event_id", ForeignKey("events.id", ondelete="CASCADE"), nullable=False, index=True),
)

# A face has two rows here only while the store is being converted to another embedder.
embeddings = Table(
    "features",
    metadata,
    Column("face_id", ForeignKey("faces.id", ondelete="CASCADE"), primary_key=True),
    Column("fingerprint", Text, primary_key=True),
    Column("vector", LargeBinary, nullable=False),  # little-endian float16
)

# The binary code of each sighted face, for search. It is deleted with the embedding that it hashes.
face_codes = Table(
    "face_codes",
    metadata,
    Column("face_id", RowId, primary_key=True, autoincrement=False),
    Column("fingerprint", Text, nullable=False),
    Column("code", LargeBinary, nullable=False),
    ForeignKeyConstraint(
        ["face_id", "fingerprint"], ["features.face_id", "features.fingerprint"], ondelete="CASCADE"
    ),
)

generations = Table(
    "generations",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("summary", JsonText, nullable=False),
)

# The serving subspace and each source's drift monitor, as .npz without pickles.
checkpoints = Table(
    "checkpoints",
    metadata,
    Column("name", EscapedText, primary_key=True),
    Column("arrays", LargeBinary, nullable=False),
)

# The templates and the index of a large gallery, which can be derived from `features` again.
gallery_parts = Table(
    "gallery_parts",
    metadata,
    Column("id", Text, primary_key=True),  # "KEY/NAME"
    Column("key", Text, nullable=False),  # a digest of the generation and the template format
    Column("name", Text, nullable=False),
    Column("first_person_id", BigInteger, nullable=False),
    Column("last_person_id", BigInteger, nullable=False),
    Column("person_count", BigInteger, nullable=False),
    Column("revision", Integer, nullable=False),  # the part includes all changes up to this one
)

# The chunks of one part concatenate to an .npz without pickles.
gallery_chunks = Table(
    "gallery_chunks",
    metadata,
    Column("part_id", ForeignKey("gallery_parts.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("content", LargeBinary, nullable=False),
)

# The position of each consumer of faces or events.
cursors = Table(
    "cursors",
    metadata,
    Column("name", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
)

# Paths are stored as digests, since a path may contain the name of a person who is later forgotten.
processed_files = Table(
    "ledger",
    metadata,
    Column("folder", LargeBinary, primary_key=True),
    Column("path", LargeBinary, primary_key=True),
    Column("host", Text, primary_key=True),
    Column("size", BigInteger, nullable=False),
    Column("mtime_ns", BigInteger, nullable=False),
    Column("missing_since", Double),
)

# Where each sighting of a file lies in that file. Without `event_id`, the sighting was erased.
file_sightings = Table(
    "file_sightings",
    metadata,
    Column("visit", LargeBinary, primary_key=True),  # the group id in the run that stored it
    Column("content_hash", LargeBinary, nullable=False, index=True),
    Column("event_id", ForeignKey("events.id", ondelete="CASCADE"), index=True),
    Column("capture_time", Double, nullable=False),  # of offset 0
    Column("time_source", Text, nullable=False),
    Column("start_s", Double, nullable=False),
    Column("end_s", Double, nullable=False),
    Column("offset_s", Double, nullable=False),
    Column("box", JsonText, nullable=False),
    Column("was_named", Boolean, nullable=False),
)

# Digests of forgotten people's names and files, so that a watched directory cannot re-enroll them.
tombstones = Table(
    "forgotten",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("time", Double, nullable=False),
)

source_leases = Table(
    "watched",
    metadata,
    Column("source", EscapedText, primary_key=True),
    Column("host", Text, nullable=False),
    Column("after_id", BigInteger, nullable=False),  # the last event before the lease
    Column("is_camera", Boolean, nullable=False),
    Column("missed", Integer),  # failure checks since the host's last heartbeat; null once failed
)

# Cameras that are not in the settings file.
stored_sources = Table(
    "stored_sources",
    metadata,
    Column("name", EscapedText, primary_key=True),
    Column("host", Text, nullable=False),  # the host that added it, and watches it
    Column("url", Text, nullable=False),  # with its credentials
    Column("options", JsonText, nullable=False),
    Column("revision", Text, nullable=False),
)

stored_receivers = Table(
    "stored_receivers",
    metadata,
    Column("key", Text, primary_key=True),  # as in `receivers`
    Column("kind", Text, nullable=False),
    Column("url", Text, nullable=False),  # with its secrets
    Column("options", JsonText, nullable=False),
)

# The names that a person had before a rename or a merge.
former_names = Table(
    "former_names",
    metadata,
    Column("person_id", ForeignKey("people.id", ondelete="CASCADE"), primary_key=True),
    Column("revision", Integer, primary_key=True, autoincrement=False),  # orders the rows
    Column("name", EscapedText, nullable=False),
    Column("name_key", EscapedText, nullable=False, index=True),
    Column("former_person_id", BigInteger, nullable=False),  # not `person_id` after a merge
)

# Where each face with the role "junk" was detected. Those of format 1 have no row.
non_faces = Table(
    "non_faces",
    metadata,
    Column("face_id", ForeignKey("faces.id", ondelete="CASCADE"), primary_key=True),
    Column("dismissal_id", BigInteger, nullable=False),
    Column("box", JsonText, nullable=False),
)

# Faces whose crop is missing or undecodable, so that `status` names them without a scan.
damaged_crops = Table(
    "damaged_crops",
    metadata,
    Column("face_id", ForeignKey("faces.id", ondelete="CASCADE"), primary_key=True),
    Column("has_valid_vector", Boolean, nullable=False),
)

# The delivery state of each alert receiver. Its position is the cursor named `key`.
receivers = Table(
    "receivers",
    metadata,
    Column("key", Text, primary_key=True),
    Column("host", Text, nullable=False),  # the last host to register the receiver
    Column("kind", Text, nullable=False),
    Column("label", EscapedText, nullable=False),  # a file path or a redacted URL
    Column("destination", Text, nullable=False),  # a digest
    Column("filter", JsonText, nullable=False),
    Column("end_id", BigInteger),  # the last event of the backlog; null while configured
    Column("error", EscapedText),  # of the last attempt
    Column("failure_count", BigInteger, nullable=False, default=0),
    Column("rejected_count", BigInteger, nullable=False, default=0),
    Column("rejection_streak", BigInteger, nullable=False, default=0),
    Column("lost_count", BigInteger, nullable=False, default=0),
    Column("skipped_count", BigInteger, nullable=False, default=0),  # older than `max_age_s`
    Column("summary_ranges", JsonText, nullable=False, default=[]),  # ids that await a summary
    Column("delivered_at", Double),
)

# The Frigate objects that were processed. A row is deleted with its sighting, except that an
# erasure detaches it, so that the name can still be removed from Frigate.
frigate_objects = Table(
    "frigate_objects",
    metadata,
    Column("topic_prefix", Text, primary_key=True),  # distinguishes Frigate servers
    Column("object_id", Text, primary_key=True),
    Column("event_id", ForeignKey("events.id", ondelete="CASCADE"), index=True),
    Column("label", EscapedText),  # the name that Frigate has: empty for none, null if unknown
    Column("stored_at", Double, nullable=False),
)

# The wall clock readings that decide whether deletion by age is safe. A few rows.
clock_readings = Table(
    "clock_readings",
    metadata,
    Column("kind", Text, primary_key=True),  # trusted, pending, rollback_from or rollback_to
    Column("time", Double, primary_key=True),
    Column("last_event_id", BigInteger, nullable=False),
    Column("last_face_id", BigInteger, nullable=False),
)

# Revoking a token deletes its row.
access_tokens = Table(
    "access_tokens",
    metadata,
    Column("id", Text, primary_key=True),  # random, and the public part of the token
    Column("name", EscapedText, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    Column("digest", LargeBinary, nullable=False),  # the SHA-256 of the token
    Column("created_at", Double, nullable=False),
)

# The SHA-256 of each session key that was signed out.
revoked_sessions = Table(
    "revoked_sessions", metadata, Column("digest", LargeBinary, primary_key=True)
)

# `person_id` is not a foreign key, because an entry outlives the person.
audit_log = Table(
    "audit_log",
    metadata,
    Column("id", RowId, primary_key=True, autoincrement=False),
    Column("time", Double, nullable=False, index=True),
    Column("actor", EscapedText, nullable=False),
    Column("action", Text, nullable=False),
    Column("person_id", RowId, index=True),
    Column("source", EscapedText),
    Column("token_name", EscapedText),
    Column("details", JsonText, nullable=False),
)


def create_schema(connection: Connection) -> None:
    """Create the tables of the current format, and the state row."""
    metadata.create_all(connection, checkfirst=False)
    connection.execute(state.insert().values(format=STORE_FORMAT, store_id=secrets.token_hex(6)))
