"""A real PostgreSQL server on a free port of 127.0.0.1, with a temporary data directory."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from tests.servers import HOST, find_free_port, require_program, wait_until

PASSWORD = "s3cr3t@p/ss word"


def _find_program_directory():
    """Debian installs the server's programs outside PATH."""
    debian_paths = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return Path(debian_paths[-1] if debian_paths else require_program("initdb")).resolve().parent


class PostgresServer:
    """The role `faces` owns each database and is not a superuser, as docs/scaling.md advises."""

    def __init__(self):
        self._psycopg = pytest.importorskip("psycopg")
        self._program_directory, self.port = _find_program_directory(), find_free_port()
        # The server refuses to run as root, and no other user can access pytest's directories.
        self.directory = Path(tempfile.mkdtemp(prefix="stream-pca-postgres-"))
        self._credentials = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.directory, nobody.pw_uid, nobody.pw_gid)
            self._credentials = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self.data_directory, self._process = self.directory / "data", None

    def __enter__(self):
        initdb = [
            self._program_directory / "initdb",
            "-U",
            "admin",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ]
        methods = ["--auth-local=trust", "--auth-host=scram-sha-256"]
        options = {"cwd": self.directory, "stdout": subprocess.DEVNULL, **self._credentials}
        subprocess.run([*initdb, *methods, self.data_directory], check=True, **options)
        self.start()
        self.execute_sql(f"CREATE ROLE faces LOGIN PASSWORD '{PASSWORD}'")
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.directory)

    def start(self):
        if self._process:
            return
        arguments = [
            "-D",
            self.data_directory,
            "-h",
            HOST,
            "-p",
            str(self.port),
            "-k",
            self.directory,
        ]
        with (self.directory / "log").open("a") as log:
            options = {"cwd": self.directory, "stdout": log, "stderr": log, **self._credentials}
            self._process = subprocess.Popen(
                [self._program_directory / "postgres", *arguments, "-F"], **options
            )

        def is_accepting_connections():
            assert self._process.poll() is None, (self.directory / "log").read_text()
            with suppress(self._psycopg.OperationalError):
                return self.execute_sql("SELECT true")

        wait_until(is_accepting_connections, 60)

    def crash(self):
        """Stop the server without a checkpoint, so that the next start runs crash recovery."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()
            self._process = None

    def execute_sql(self, statement, url="/postgres"):
        """Run `statement` as the superuser in the database of `url`, and return its rows."""
        address = {"host": str(self.directory), "port": self.port, "dbname": url.rpartition("/")[2]}
        with self._psycopg.connect(user="admin", autocommit=True, **address) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def read_database_files(self, url):
        """Return the bytes on disk of the database of `url`, including planner statistics."""
        self.execute_sql("ANALYZE", url)
        self.execute_sql("CHECKPOINT")
        query = "SELECT oid FROM pg_database WHERE datname = current_database()"
        directory = self.data_directory / "base" / str(self.execute_sql(query, url)[0][0])
        return b"".join(file.read_bytes() for file in directory.iterdir())

    def new_database(self, name="store", template="template1"):
        """Drop and create the database `name`. Return its URL, with the password unescaped."""
        self.start()
        self.execute_sql(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
        self.execute_sql(f"CREATE DATABASE {name} OWNER faces TEMPLATE {template}")
        return f"postgresql://faces:{PASSWORD}@{HOST}:{self.port}/{name}"


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer() as server:
        yield server
