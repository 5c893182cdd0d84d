"""The baseline: the tables that release 0.1.0 creates."""

import sqlalchemy as sa
from alembic import op

revision = "format_1"
down_revision = None

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _create_record_tables()
    _create_face_tables()
    _create_model_tables()
    _create_source_tables()
    if op.get_context().dialect.name == "postgresql":
        op.execute("ALTER TABLE people ALTER name SET STATISTICS 0")
        op.execute("ALTER TABLE events ALTER detail SET STATISTICS 0")


def _create_record_tables() -> None:
    op.create_table(
        "state",
        sa.Column("format", sa.Integer, nullable=False),
        sa.Column("store_id", sa.Text, nullable=False),
        sa.Column("recipe", sa.Text),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("fingerprint", sa.Text),
        sa.Column("erasing", sa.Integer, nullable=False),
        sa.Column("retention", sa.Text, nullable=False),
        sa.Column("calibration", sa.Text),
    )
    op.create_table(
        "people",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("revision", sa.Integer, nullable=False, index=True),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "events",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("time", sa.Double, nullable=False, index=True),
        sa.Column("source", sa.Text),
        sa.Column("person_id", _ID, sa.ForeignKey("people.id", ondelete="CASCADE")),
        sa.Column("detail", sa.Text, nullable=False),
        sa.Column("visit", sa.LargeBinary, unique=True),
        sa.Column("dismissed", sa.Boolean, nullable=False),
        sa.Index("ix_events_source", "source", "id"),
        sa.Index("ix_events_person", "person_id", "id"),
        sa.Index("ix_events_person_source", "person_id", "source", "id"),
        sqlite_autoincrement=True,
    )
    _create_partial_index("ix_events_news", "events", ["kind", "id"], "kind != 'sighting'")
    op.create_table(
        "tallies",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("total", sa.BigInteger, nullable=False),
    )


def _create_face_tables() -> None:
    op.create_table(
        "faces",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("person_id", _ID, sa.ForeignKey("people.id", ondelete="CASCADE")),
        sa.Column("event_id", _ID, sa.ForeignKey("events.id", ondelete="CASCADE"), index=True),
        sa.Column("origin", sa.LargeBinary, index=True),
        sa.Column("visit", sa.LargeBinary, nullable=False),
        sa.Column("quality", sa.Double, nullable=False),
        sa.Column("sound", sa.Boolean, nullable=False),
        sa.Column("stranger", sa.Boolean, nullable=False),
        sa.Column("weight", sa.Double),
        sa.Column("added_at", sa.Double, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Index("ix_faces_person", "person_id", "role"),
        sa.Index("ix_faces_role", "role", "id"),
        sa.Index("ix_faces_age", "role", "added_at"),
        sa.Index("ix_faces_strangers", "stranger", "id"),
        sqlite_autoincrement=True,
    )
    _create_partial_index("ix_faces_lessons", "faces", ["id", "weight"], "coalesce(weight, 1) > 0")
    op.create_table(
        "crops",
        sa.Column("face_id", _ID, sa.ForeignKey("faces.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("jpeg", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "features",
        sa.Column("face_id", _ID, sa.ForeignKey("faces.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("fingerprint", sa.Text, primary_key=True),
        sa.Column("vector", sa.LargeBinary, nullable=False),
    )


def _create_model_tables() -> None:
    op.create_table(
        "generations",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("summary", sa.Text, nullable=False),
    )
    op.create_table(
        "checkpoints",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("arrays", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "cursors",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("position", sa.BigInteger, nullable=False),
    )


def _create_source_tables() -> None:
    op.create_table(
        "ledger",
        sa.Column("folder", sa.LargeBinary, primary_key=True),
        sa.Column("path", sa.LargeBinary, primary_key=True),
        sa.Column("host", sa.Text, primary_key=True),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("mtime_ns", sa.BigInteger, nullable=False),
        sa.Column("missing_since", sa.Double),
    )
    op.create_table(
        "forgotten",
        sa.Column("digest", sa.LargeBinary, primary_key=True),
        sa.Column("time", sa.Double, nullable=False),
    )
    op.create_table(
        "watched",
        sa.Column("source", sa.Text, primary_key=True),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("after_id", sa.BigInteger, nullable=False),
        sa.Column("is_camera", sa.Boolean, nullable=False),
        sa.Column("missed", sa.Integer),
    )


def _create_partial_index(name: str, table: str, columns: list[str], condition: str) -> None:
    where = sa.text(condition)
    op.create_index(name, table, columns, sqlite_where=where, postgresql_where=where)
