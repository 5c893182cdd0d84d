"""`AlertService`: the receivers, their test alerts, and the images of alerts."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from io import BytesIO
from typing import TYPE_CHECKING

from stream_pca.errors import BusyError, DeliveryError, NotFoundError, UsageError
from stream_pca.records.audit import AuditAction
from stream_pca.records.event_ids import create_unsaved_id
from stream_pca.records.receivers import (
    AlertImage,
    AlertTestResult,
    ReceiverDetails,
    ReceiverOrigin,
    ReceiverStatus,
)
from stream_pca.services.receiver_catalog import ReceiverCatalog, find_key
from stream_pca.services.retention.service import RetentionService
from stream_pca.settings.alerts import AlertSettings
from stream_pca.storage import Store

if TYPE_CHECKING:
    from stream_pca.sinks import Sink

log = logging.getLogger(__name__)

_TEST_IMAGE_COLORS = ("white", "yellow", "cyan", "lime", "magenta", "red", "blue", "black")
_TEST_IMAGE_SIZE_PX = (640, 360)


class AlertService:
    """Manages and tests receivers, and creates their sinks. The daemon does the delivery.

    Attributes
    ----------
    clock : callable
        Returns seconds since the epoch.
    """

    def __init__(
        self,
        store: Store,
        catalog: ReceiverCatalog,
        retention: RetentionService,
        clock: Callable[[], float],
    ) -> None:
        self._store, self._retention = store, retention
        self._catalog, self.clock = catalog, clock

    def list_receivers(self) -> list[ReceiverDetails]:
        """Return the configured receivers in order, the stored ones, and then any others."""
        with self._store.read() as tx:
            statuses = {status.key: status for status in tx.receivers.list_statuses()}
        active = {}
        for alert in self._catalog.load_alerts():
            origin: ReceiverOrigin = "config" if alert in self._catalog.configured else "store"
            try:
                active[alert.key] = _describe_alert(alert, origin, statuses.get(alert.key))
            except UsageError as error:  # The key of a URL with an unset variable is unknown.
                log.warning("%s. Only its stored delivery state, if any, is listed", error)
        others = (ReceiverDetails(each) for each in statuses.values() if each.key not in active)
        return [*active.values(), *others]

    def add_receiver(
        self, kind: str, url: str, only: Collection[str] | None, include_image: bool | None
    ) -> ReceiverDetails:
        """Implement `Recognizer.add_receiver`."""
        return _describe_alert(self._catalog.add_receiver(kind, url, only, include_image), "store")

    def remove_receiver(self, key: str) -> None:
        """Implement `Recognizer.remove_receiver`."""
        alert = self._catalog.remove_receiver(key)
        if alert.mqtt and alert.sends_images:  # `forget` cannot reach this broker afterwards.
            try:
                self.clear_retained_images(alert)
            except DeliveryError as error:
                log.warning("%s: the retained images were not removed: %s", alert.label, error)

    def send_test_alerts(self, key: str | None = None) -> list[AlertTestResult]:
        """Send one test alert to each receiver, or to the one with `key`, whatever its filter.

        Each gets one attempt. No event is stored, and no cursor or counter changes.

        Raises
        ------
        UsageError
            If neither the settings nor the store have a receiver.
        NotFoundError
            If no receiver has `key`.
        """
        if not (all_alerts := self._catalog.load_alerts()):
            raise UsageError("there is no receiver; add one, or pass settings with --config")
        alerts = [alert for alert in all_alerts if key is None or find_key(alert) == key]
        if not alerts:
            keys = [*filter(None, map(find_key, all_alerts))]
            raise NotFoundError(f"no receiver has key={key!r}; the keys are {keys}")
        with self._store.write() as tx:
            tx.audit.record_action(AuditAction.TEST_ALERT, receiver_count=len(alerts))
        return [self._send_test_alert(alert) for alert in alerts]

    def load_image(self, sighting_id: int) -> AlertImage | None:
        """Return the scene of a sighting, or else its face. None if neither is retained."""
        with self._store.read() as tx:
            cutoff = self._retention.get_crop_cutoff(tx)
            jpeg = tx.scenes.find_jpeg(sighting_id, cutoff)
            if jpeg is None:
                samples = tx.embeddings.get_sighting_samples([sighting_id], cutoff).get(sighting_id)
                if not samples:
                    return None
                jpeg = samples[0].crop_jpeg
            expires_in_s = tx.receivers.get_storage_time(sighting_id) - cutoff.min_time
        return AlertImage(sighting_id, jpeg, expires_in_s if math.isfinite(expires_in_s) else None)

    def create_sink(self, alert: AlertSettings, store_id: str) -> Sink:
        """Return the sink through which a daemon delivers to `alert`."""
        from stream_pca.sinks import create_sink

        return create_sink(alert, store_id, load_image=self.load_image, clock=self.clock)

    def remove_erased_entities(self) -> None:
        """Remove the entities and images of erased people from each broker, or log the failure."""
        for alert in self._catalog.load_alerts():
            try:
                if alert.mqtt:
                    self.clear_retained_images(alert)
            except (DeliveryError, UsageError) as error:
                log.warning("%s: %s. The daemon will remove their entities", alert.label, error)

    def clear_retained_images(self, alert: AlertSettings) -> None:
        """Remove the images from the broker of `alert`, unless a daemon is delivering to it.

        Raises `DeliveryError` or `StoreError`.
        """
        with self._store.read() as tx:
            names = tx.people.list_names()
        with (
            suppress(BusyError),
            self._store.acquire_lock(alert.key, wait=False),
            closing(self._create_command_sink(alert)) as sink,
        ):
            sink.announce_entities(names, [])

    def _create_command_sink(self, alert: AlertSettings) -> Sink:
        from stream_pca.sinks import create_sink

        with self._store.read() as tx:
            store_id = tx.state.get_state().store_id
        return create_sink(alert, store_id, publishes_availability=False, clock=self.clock)

    def _send_test_alert(self, alert: AlertSettings) -> AlertTestResult:
        from stream_pca.schemas.alerts import AlertTestEvent

        event = AlertTestEvent(id=create_unsaved_id(), time=self.clock())
        images = (
            {event.id: AlertImage(event.id, _render_test_image())} if alert.sends_images else {}
        )
        message = None
        try:
            with closing(self._create_command_sink(alert)) as sink:
                sink.send_events([event], images)
        except (DeliveryError, UsageError) as error:
            message = str(error)
        return AlertTestResult(find_key(alert), alert.kind, alert.label, message)


def _describe_alert(
    alert: AlertSettings, origin: ReceiverOrigin, status: ReceiverStatus | None = None
) -> ReceiverDetails:
    receiver = alert.describe_receiver()
    return ReceiverDetails(
        status or ReceiverStatus(alert.key, alert.kind, alert.label),
        receiver.only,
        receiver.sources,
        receiver.names,
        alert.sends_images,
        alert.age_limit_s,
        origin,
    )


def _render_test_image() -> bytes:
    """Return color bars as a JPEG, so that a test alert shows nobody."""
    from PIL import Image, ImageColor

    bars = Image.new("RGB", (len(_TEST_IMAGE_COLORS), 1))
    bars.putdata([ImageColor.getrgb(color) for color in _TEST_IMAGE_COLORS])
    output = BytesIO()
    bars.resize(_TEST_IMAGE_SIZE_PX, Image.Resampling.NEAREST).save(output, "JPEG")
    return output.getvalue()
