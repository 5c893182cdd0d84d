"""The daemon's sources, camera previews, and the event log."""

import asyncio
import json
import time
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import suppress
from threading import Event
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from stream_pca.daemon import Daemon
from stream_pca.daemon.camera import CameraWorker, LiveWorker
from stream_pca.daemon.sources import SourceKind
from stream_pca.errors import NotFoundError, StoreError
from stream_pca.recognizer import Recognizer
from stream_pca.records.access import Role
from stream_pca.schemas.events import TaggedEvent
from stream_pca.schemas.http.live import (
    CameraStateSchema,
    LiveFaceSchema,
    LiveFrameSchema,
    LiveSourceSchema,
    SourceKindName,
)
from stream_pca.schemas.http.requests import EventCursor, SourceName
from stream_pca.services.previews import encode_preview
from stream_pca.vision.geometry import get_region_vertices
from stream_pca.web.dependencies import DaemonDep, QueryCacheDep, RecognizerDep, ShutdownEventDep
from stream_pca.web.openapi import JPEG_ROUTE
from stream_pca.web.roles import require_role

router = APIRouter(prefix="/api", tags=["live"])

SSE_MEDIA_TYPE = "text/event-stream"

POLL_INTERVAL_S = 0.2
HEARTBEAT_INTERVAL_S = 15.0
"""Proxies close idle connections."""

_SOURCE_KIND_NAMES: dict[SourceKind, SourceKindName] = {
    SourceKind.CAMERA: "camera",
    SourceKind.DIRECTORY: "folder",
    SourceKind.FILE: "file",
}


@router.get("/live", operation_id="list_watched")
@require_role(Role.VIEWER)
def list_live_sources(daemon: DaemonDep, cache: QueryCacheDep) -> list[LiveSourceSchema]:
    """List the sources of this process, with their health."""
    causes = {name: drift.cause for name, drift in cache.get_model_status().sources.items()}
    states = {name: _get_camera_state(camera) for name, camera in daemon.cameras.items()}
    kinds = {source.name: _SOURCE_KIND_NAMES[source.kind] for source in daemon.sources}
    for name, camera in daemon.cameras.items():
        kinds[name] = "camera" if isinstance(camera, CameraWorker) else "frigate"
    return [
        LiveSourceSchema(
            source=name, kind=kind, camera=states.get(name), drift_cause=causes.get(name)
        )
        for name, kind in kinds.items()
    ]


@router.get("/live/picture", operation_id="live_picture", **JPEG_ROUTE)
@require_role(Role.VIEWER)
def render_preview(daemon: DaemonDep, source: SourceName) -> Response:
    """Return a camera's next frame, with boxes and names. Frames are rendered only on request."""
    camera = _get_camera(daemon, source)
    if (jpeg := camera.render_preview()) is None:
        raise _create_unavailable_error(camera)
    return Response(jpeg, media_type="image/jpeg")


@router.get("/live/frame", operation_id="live_frame")
@require_role(Role.VIEWER)
def get_live_frame(
    daemon: DaemonDep,
    source: SourceName,
    after_id: Annotated[int, Query(description="Wait up to 1 s if this is the last frame")] = 0,
    corrected: Annotated[bool, Query(description="False gives the frame as it arrives")] = True,
) -> LiveFrameSchema:
    """Return a camera's last frame, and that frame's boxes and names for the client to draw."""
    camera = _get_camera(daemon, source)
    if (preview := camera.wait_for_preview(after_id, is_corrected=corrected)) is None:
        raise _create_unavailable_error(camera)
    faces = [
        LiveFaceSchema(box=label.box, name=label.name, decided=label.is_decided)
        for label in preview.labels
    ]
    return LiveFrameSchema(
        frame_id=preview.frame_id,
        age_s=time.monotonic() - preview.arrival_s,
        width=preview.frame.width,
        height=preview.frame.height,
        image_base64=b64encode(encode_preview(preview.frame.get_color())).decode(),
        faces=faces,
        region=get_region_vertices(preview.region).tolist() if preview.region else None,
    )


@router.get("/events", operation_id="list_events")
@require_role(Role.VIEWER)
def list_events(
    recognizer: RecognizerDep,
    after_id: EventCursor = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> list[TaggedEvent]:
    """List events of every kind, oldest first."""
    return recognizer.events(after_id, limit)


@router.get(
    "/events/stream",
    operation_id="stream_events",
    response_class=StreamingResponse,
    responses={200: {"content": {SSE_MEDIA_TYPE: {}}}},
)
@require_role(Role.VIEWER)
def stream_events(
    recognizer: RecognizerDep,
    shutdown_event: ShutdownEventDep,
    after_id: EventCursor | None = None,
    last_event_id: Annotated[EventCursor | None, Header()] = None,
) -> StreamingResponse:
    """Stream server-sent events with the JSON of `/api/events`. The default is new events only."""
    candidates = (last_event_id, after_id, recognizer.newest_event_id())
    cursor = next(candidate for candidate in candidates if candidate is not None)
    messages = _generate_messages(recognizer, cursor, shutdown_event)
    headers = {"X-Accel-Buffering": "no"}  # disables response buffering in nginx
    return StreamingResponse(messages, headers=headers, media_type=SSE_MEDIA_TYPE)


def _get_camera(daemon: Daemon, source: str) -> CameraWorker:
    if not isinstance(camera := daemon.cameras.get(source), CameraWorker):
        raise NotFoundError(f"source={source!r} is not a camera of this process")
    return camera


def _create_unavailable_error(camera: CameraWorker) -> HTTPException:
    error = camera.get_health().error or "timed out waiting for a frame"
    return HTTPException(503, f"{camera.name}: {error}")


def _get_camera_state(camera: LiveWorker) -> CameraStateSchema:
    health, correction = camera.get_health(), camera.correction
    return CameraStateSchema(
        healthy=health.healthy,
        state=health.state,
        problem=health.error,
        frames=health.frame_count,
        dropped=health.dropped_count,
        last_frame_age_s=health.last_frame_age_s,
        frame_interval_s=health.frame_interval_s,
        lag_s=camera.lag_s,
        rotation_degrees=correction.rotation_degrees,
        aspect_ratio=correction.aspect_ratio,
    )


async def _generate_messages(
    recognizer: Recognizer, cursor: int, shutdown_event: Event
) -> AsyncIterator[str]:
    """Each client polls the log with its own cursor, so a slow client causes no backpressure."""
    next_heartbeat_s = 0.0
    with suppress(StoreError):  # the client reconnects, and then receives the error response
        while not shutdown_event.is_set():
            if time.monotonic() >= next_heartbeat_s:
                next_heartbeat_s = time.monotonic() + HEARTBEAT_INTERVAL_S
                yield f"id: {cursor}\n\n"
            events = await run_in_threadpool(recognizer.events, cursor)
            for event in events:
                cursor = event.id
                yield f"id: {cursor}\ndata: {json.dumps(event.as_json())}\n\n"
            if not events:
                await asyncio.sleep(POLL_INTERVAL_S)
