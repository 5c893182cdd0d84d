"""Source ownership and failure detection, for hosts that share a database."""

import logging
from collections.abc import Callable, Mapping, Sequence

from stream_pca.daemon.camera import LiveWorker
from stream_pca.schemas.events import CameraEvent
from stream_pca.storage import Store

log = logging.getLogger(__name__)

HEARTBEAT_INTERVAL_S = 5.0


def acquire_leases(
    store: Store,
    source_names: Sequence[str],
    cameras: Mapping[str, LiveWorker],
    after_id: int | None,
) -> None:
    """Register this host as the owner of `source_names`, and warn of each previous owner."""
    with store.write() as tx:
        previous_hosts = tx.source_leases.acquire_leases(source_names, cameras, after_id)
    for source, host in previous_hosts.items():
        log.warning("%s was last watched by %s. If it still is, rename one source", source, host)


def exchange_heartbeats(
    store: Store,
    cameras: Mapping[str, LiveWorker],
    clock: Callable[[], float],
    *,
    has_sources: bool,
) -> None:
    """Send a heartbeat if `has_sources`, and report the cameras of failed hosts as unhealthy."""
    with store.write() as tx:
        was_presumed_failed = has_sources and tx.source_leases.send_heartbeat()
        for source, host in tx.source_leases.detect_failed_hosts().items():
            message = f"its host {host} has gone silent"  # The page shows this text.
            event = CameraEvent(time=clock(), source=source, healthy=False, message=message)
            tx.events.add_event(event)
    if was_presumed_failed:
        for camera in cameras.values():
            camera.reset_reported_health()
