"""Destinations of alerts: a JSON Lines file, a webhook, an MQTT broker or an Apprise service."""

import time
from collections.abc import Callable

from stream_pca.settings.alerts import AlertSettings
from stream_pca.sinks.base import ImageLoader, Sink

__all__ = ["Sink", "create_sink"]


def create_sink(
    alert: AlertSettings,
    store_id: str,
    *,
    publishes_availability: bool = True,
    load_image: ImageLoader | None = None,
    clock: Callable[[], float] = time.time,
) -> Sink:
    """Return the sink for `alert`. It performs no I/O until it is used.

    Parameters
    ----------
    alert : AlertSettings
    store_id : str
        Part of the MQTT topics.
    publishes_availability : bool, default=True
        False for a short command beside a daemon. Such a sink never publishes the daemon as
        online or offline, and its `announce_entities` only removes people and images.
    load_image : callable, optional
        Without it, an MQTT sink cannot verify a retained image, and therefore clears it.
    clock : callable, default=time.time
        Returns seconds since the epoch.

    Raises
    ------
    UsageError
        If the URL references an unset variable, or Apprise does not accept it.
    """
    if alert.file:
        from stream_pca.sinks.json_lines import JsonLinesSink

        return JsonLinesSink(alert.file)
    if alert.webhook:
        from stream_pca.sinks.webhook import WebhookSink

        return WebhookSink(alert)
    if alert.apprise:
        from stream_pca.sinks.apprise import AppriseSink

        return AppriseSink(alert.apprise, alert, clock)

    from stream_pca.sinks.mqtt import MqttSink

    return MqttSink(alert, store_id, load_image, publishes_availability=publishes_availability)
