"""Decides which events one receiver gets."""

from stream_pca.schemas.events import CameraEvent, Event, Sighting
from stream_pca.settings.alerts import AlertSettings
from stream_pca.storage import Transaction


class EventSelector:
    """The filter and the age limit of `alert`, at the time `now` and for the duration of `tx`."""

    def __init__(self, tx: Transaction, alert: AlertSettings, now: float) -> None:
        self._tx, self._alert, self._now = tx, alert, now
        self._person_ids = tx.receivers.find_person_ids(alert.names) if alert.names else None

    def matches_filter(self, event: Event) -> bool:
        """Return whether `event` passes `only`, `sources` and `names`."""
        kind: str = event.kind
        if isinstance(event, Sighting):
            kind = "strangers" if event.name is None else "known"
        if not self._alert.matches_filter(kind, event.source):
            return False
        if isinstance(event, Sighting) and event.person_id is not None:
            return self._person_ids is None or event.person_id in self._person_ids
        if self._alert.apprise and isinstance(event, CameraEvent) and event.healthy:
            # Each start reports each camera as healthy. A person only needs to know of a recovery.
            return event.id < 0 or self._tx.receivers.is_camera_recovery(event.source, event.id)
        return True

    def is_too_old(self, event: Event) -> bool:
        """Return whether the capture time of `event` is more than `max_age_s` ago."""
        age_limit_s = self._alert.age_limit_s
        return age_limit_s is not None and self._now - event.time > age_limit_s
