"""The settings of the sources, and changes to the cameras of the store."""

from contextlib import suppress

from fastapi import APIRouter, Response

from stream_pca.daemon import Daemon
from stream_pca.errors import ConflictError, StreamPCAError
from stream_pca.records.access import Role
from stream_pca.records.names import normalize_name
from stream_pca.records.sources import SourceEntry
from stream_pca.schemas.http.requests import SourceName
from stream_pca.schemas.sources import (
    AddSourceRequest,
    PreviewSourceRequest,
    RemovedSourceOutput,
    SourceState,
    SourceStatusSchema,
    UpdateSourceRequest,
)
from stream_pca.services.source_catalog import describe_source
from stream_pca.web.dependencies import DaemonDep, RecognizerDep
from stream_pca.web.openapi import JPEG_ROUTE
from stream_pca.web.roles import require_role

router = APIRouter(prefix="/api/sources", tags=["sources"])


@router.get("/settings", operation_id="list_source_settings")
@require_role(Role.ADMIN)
def list_source_settings(daemon: DaemonDep) -> list[SourceStatusSchema]:
    """List the sources of the command line, the settings file and the store, without secrets."""
    entries = [*_list_argument_sources(daemon), *daemon.recognizer.list_source_settings()]
    return [_add_state(daemon, entry) for entry in entries]


@router.post("", operation_id="add_source")
@require_role(Role.ADMIN)
def add_source(daemon: DaemonDep, body: AddSourceRequest) -> SourceStatusSchema:
    """Store a camera, and start to watch it."""
    _check_argument_names(daemon, body.name)
    entry = daemon.recognizer.add_source(**body.get_changes())
    apply_stored_changes(daemon)
    return _add_state(daemon, entry)


@router.patch("", operation_id="update_source")
@require_role(Role.ADMIN)
def update_source(
    daemon: DaemonDep, name: SourceName, body: UpdateSourceRequest
) -> SourceStatusSchema:
    """Change a stored camera. A `url` without a password keeps it only for the same host."""
    if body.name is not None:
        _check_argument_names(daemon, body.name)
    entry = daemon.recognizer.update_source(name, **body.get_changes())
    apply_stored_changes(daemon)
    return _add_state(daemon, entry)


@router.delete("", operation_id="remove_source")
@require_role(Role.ADMIN)
def remove_source(
    daemon: DaemonDep, name: SourceName, revision: str | None = None
) -> RemovedSourceOutput:
    """Stop watching a stored camera, and remove it. Its sightings remain."""
    daemon.recognizer.remove_source(name, revision=revision)
    apply_stored_changes(daemon)
    return RemovedSourceOutput(removed=name)


@router.post("/test", operation_id="test_source", **JPEG_ROUTE)
@require_role(Role.ADMIN)
def preview_source(recognizer: RecognizerDep, body: PreviewSourceRequest) -> Response:
    """Connect to a camera, and return one frame as it arrives. Status 422 gives the cause."""
    return Response(recognizer.preview_source(**body.get_changes()), media_type="image/jpeg")


def _list_argument_sources(daemon: Daemon) -> list[SourceEntry]:
    sources = (source for source in daemon.sources if source.origin == "argument")
    return [describe_source(source.name, source.settings, source.origin) for source in sources]


def _check_argument_names(daemon: Daemon, name: str) -> None:
    if any(entry.name == normalize_name(name) for entry in _list_argument_sources(daemon)):
        raise ConflictError(f"a source is already named {name!r}")


def apply_stored_changes(daemon: Daemon) -> None:
    """Make `daemon` adopt the stored cameras and receivers before its next poll."""
    with suppress(StreamPCAError):  # The change is stored. The daemon retries and logs the error.
        daemon.refresh_sources()


def _add_state(daemon: Daemon, entry: SourceEntry) -> SourceStatusSchema:
    state: SourceState = "not_watched"
    problem = None
    if any((each.name, each.origin) == (entry.name, entry.origin) for each in daemon.sources):
        state = "watching"
        if camera := daemon.cameras.get(entry.name):
            health = camera.get_health()
            state, problem = health.state, health.error
    return SourceStatusSchema.from_record(entry, state=state, problem=problem)
