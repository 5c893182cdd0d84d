"""Format 2, which release 0.2.0 writes. A schema change needs a new revision."""

import sqlalchemy as sa
from alembic import op

from stream_pca.records.names import fold_name

revision = "format_2"
down_revision = "format_1"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_name_keys()
    _create_face_tables()
    _add_visit_columns()
    _add_capture_times()
    _create_scene_tables()
    _create_daemon_tables()
    _create_gallery_tables()
    _create_search_tables()
    _create_access_tables()
    if op.get_context().dialect.name == "postgresql":
        for table, column in (
            ("people", "name_key"),
            ("stored_sources", "name"),
            ("stored_sources", "url"),
            ("stored_receivers", "url"),
            ("former_names", "name"),
            ("former_names", "name_key"),
            ("gallery_chunks", "content"),
            ("face_codes", "code"),
            ("frigate_objects", "label"),
            ("scenes", "jpeg"),
            ("scene_faces", "vector"),
            ("audit_log", "source"),
            ("audit_log", "actor"),
            ("audit_log", "token_name"),
            ("access_tokens", "name"),
            ("receivers", "label"),
            ("receivers", "filter"),
            ("receivers", "error"),
        ):
            op.execute(f"ALTER TABLE {table} ALTER {column} SET STATISTICS 0")
        for table, column, column_type in (
            ("events", "source", "text"),
            ("watched", "source", "text"),
            ("checkpoints", "name", "text"),
            ("crops", "jpeg", "bytea"),
            ("features", "vector", "bytea"),
        ):
            # Setting the same type deletes the existing statistics, and rewrites no table.
            op.execute(f"ALTER TABLE {table} ALTER {column} TYPE {column_type}")
            op.execute(f"ALTER TABLE {table} ALTER {column} SET STATISTICS 0")


def _add_name_keys() -> None:
    op.add_column("people", sa.Column("name_key", sa.Text, nullable=False, server_default=""))
    connection = op.get_bind()
    rows = connection.execute(sa.text("SELECT id, name FROM people"))
    if keys := [{"id": row.id, "name_key": fold_name(row.name)} for row in rows]:
        connection.execute(sa.text("UPDATE people SET name_key = :name_key WHERE id = :id"), keys)
    op.create_index("ix_people_name_key", "people", ["name_key"])
    op.create_table(
        "former_names",
        _create_cascading_key("person_id", "people.id"),
        sa.Column("revision", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("name_key", sa.Text, nullable=False, index=True),
        sa.Column("former_person_id", sa.BigInteger, nullable=False),
    )


def _create_face_tables() -> None:
    op.add_column("events", sa.Column("non_face_id", sa.BigInteger))
    where = sa.text("non_face_id IS NOT NULL")
    op.create_index(
        "ix_events_non_face", "events", ["non_face_id"], sqlite_where=where, postgresql_where=where
    )
    op.create_table(
        "non_faces",
        _create_cascading_key("face_id", "faces.id"),
        sa.Column("dismissal_id", sa.BigInteger, nullable=False),
        sa.Column("box", sa.Text, nullable=False),
    )
    op.create_table(
        "damaged_crops",
        _create_cascading_key("face_id", "faces.id"),
        sa.Column("has_valid_vector", sa.Boolean, nullable=False),
    )


def _add_visit_columns() -> None:
    for name in ("end_time", "stored_at"):
        op.add_column("events", sa.Column(name, sa.Double, nullable=False, server_default="0"))
    op.add_column("events", sa.Column("stranger_id", sa.BigInteger))
    op.execute("UPDATE events SET end_time = time, stored_at = time")
    op.create_index("ix_events_stored_at", "events", ["stored_at"])
    op.create_index("ix_events_last_seen", "events", ["person_id", "end_time", "time"])
    event_key = sa.ForeignKey("events.id", ondelete="CASCADE")
    op.create_table(
        "joined_groups",
        sa.Column("visit", sa.LargeBinary, primary_key=True),
        sa.Column("event_id", _ID, event_key, nullable=False, index=True),
    )


def _add_capture_times() -> None:
    for name, columns in (
        ("ix_events_source", ["source"]),
        ("ix_events_person", ["person_id"]),
        ("ix_events_person_source", ["person_id", "source"]),
    ):
        op.drop_index(name, "events")
        op.create_index(f"{name}_time", "events", [*columns, "time", "id"])
    op.create_table(
        "file_sightings",
        sa.Column("visit", sa.LargeBinary, primary_key=True),
        sa.Column("content_hash", sa.LargeBinary, nullable=False, index=True),
        sa.Column("event_id", _ID, sa.ForeignKey("events.id", ondelete="CASCADE"), index=True),
        sa.Column("capture_time", sa.Double, nullable=False),
        sa.Column("time_source", sa.Text, nullable=False),
        sa.Column("start_s", sa.Double, nullable=False),
        sa.Column("end_s", sa.Double, nullable=False),
        sa.Column("offset_s", sa.Double, nullable=False),
        sa.Column("box", sa.Text, nullable=False),
        sa.Column("was_named", sa.Boolean, nullable=False),
    )


def _create_scene_tables() -> None:
    event_key = sa.ForeignKey("events.id", ondelete="CASCADE")
    op.create_table(
        "scenes",
        sa.Column("key", sa.LargeBinary, primary_key=True),
        sa.Column("event_id", _ID, event_key, nullable=False, index=True),
        sa.Column("face_id", sa.BigInteger, nullable=False),
        sa.Column("stored_at", sa.Double, nullable=False, index=True),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("jpeg", sa.LargeBinary, nullable=False),
        sa.Index("ix_scenes_face", "face_id", "size"),
    )
    scene_key = sa.ForeignKey("scenes.key", ondelete="CASCADE")
    op.create_table(
        "sighting_scenes",
        _create_cascading_key("event_id", "events.id"),
        sa.Column("scene_key", sa.LargeBinary, scene_key, nullable=False, index=True),
    )
    scene_key = sa.ForeignKey("scenes.key", ondelete="CASCADE")
    op.create_table(
        "scene_faces",
        sa.Column("scene_key", sa.LargeBinary, scene_key, primary_key=True),
        sa.Column("key", sa.LargeBinary, primary_key=True),
        sa.Column("visit", sa.LargeBinary, index=True),
        sa.Column("person_id", sa.BigInteger),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("vector", sa.LargeBinary, nullable=False),
    )


def _create_daemon_tables() -> None:
    op.create_table(
        "stored_sources",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("options", sa.Text, nullable=False),
        sa.Column("revision", sa.Text, nullable=False),
    )
    op.create_table(
        "stored_receivers",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("options", sa.Text, nullable=False),
    )
    op.create_table(
        "receivers",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("destination", sa.Text, nullable=False),
        sa.Column("filter", sa.Text, nullable=False),
        sa.Column("end_id", sa.BigInteger),
        sa.Column("error", sa.Text),
        sa.Column("failure_count", sa.BigInteger, nullable=False),
        sa.Column("rejected_count", sa.BigInteger, nullable=False),
        sa.Column("rejection_streak", sa.BigInteger, nullable=False),
        sa.Column("lost_count", sa.BigInteger, nullable=False),
        sa.Column("skipped_count", sa.BigInteger, nullable=False),
        sa.Column("summary_ranges", sa.Text, nullable=False),
        sa.Column("delivered_at", sa.Double),
    )
    op.create_table(
        "frigate_objects",
        sa.Column("topic_prefix", sa.Text, primary_key=True),
        sa.Column("object_id", sa.Text, primary_key=True),
        sa.Column("event_id", _ID, sa.ForeignKey("events.id", ondelete="CASCADE"), index=True),
        sa.Column("label", sa.Text),
        sa.Column("stored_at", sa.Double, nullable=False),
    )
    op.create_table(
        "clock_readings",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("time", sa.Double, primary_key=True),
        sa.Column("last_event_id", sa.BigInteger, nullable=False),
        sa.Column("last_face_id", sa.BigInteger, nullable=False),
    )


def _create_search_tables() -> None:
    """The codes and the groups of existing faces need NumPy, so maintenance derives them."""
    op.add_column("events", sa.Column("visit_number", sa.Integer))
    op.add_column("events", sa.Column("label", sa.Text))
    columns, where = ["stranger_id", "id"], sa.text("stranger_id IS NOT NULL")
    op.create_index(
        "ix_events_stranger", "events", columns, sqlite_where=where, postgresql_where=where
    )
    op.create_table(
        "face_codes",
        sa.Column("face_id", _ID, primary_key=True, autoincrement=False),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("code", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(
            ["face_id", "fingerprint"],
            ["features.face_id", "features.fingerprint"],
            ondelete="CASCADE",
        ),
    )


def _create_gallery_tables() -> None:
    op.create_table(
        "gallery_parts",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("first_person_id", sa.BigInteger, nullable=False),
        sa.Column("last_person_id", sa.BigInteger, nullable=False),
        sa.Column("person_count", sa.BigInteger, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
    )
    part_key = sa.ForeignKey("gallery_parts.id", ondelete="CASCADE")
    op.create_table(
        "gallery_chunks",
        sa.Column("part_id", sa.Text, part_key, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )


def _create_access_tables() -> None:
    op.add_column("state", sa.Column("session_salt", sa.Text, nullable=False, server_default=""))
    op.create_table(
        "access_tokens",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_table("revoked_sessions", sa.Column("digest", sa.LargeBinary, primary_key=True))
    op.create_table(
        "audit_log",
        sa.Column("id", _ID, primary_key=True, autoincrement=False),
        sa.Column("time", sa.Double, nullable=False, index=True),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("person_id", _ID, index=True),
        sa.Column("source", sa.Text),
        sa.Column("token_name", sa.Text),
        sa.Column("details", sa.Text, nullable=False),
    )


def _create_cascading_key(name: str, target: str) -> sa.Column[int]:
    return sa.Column(name, _ID, sa.ForeignKey(target, ondelete="CASCADE"), primary_key=True)
