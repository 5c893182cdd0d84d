"""The Prometheus metrics. No label contains a person's name."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import attrgetter
from threading import Lock
from typing import TypeVar

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from stream_pca.daemon import Daemon
from stream_pca.daemon.sources import SourceKind
from stream_pca.errors import StoreError
from stream_pca.schemas.events import Sighting
from stream_pca.services.status import ModelStatus

T = TypeVar("T")

SINGLE_FILE_LABEL = "(files)"
"""The `source` label of every source that is a single file, which bounds the cardinality."""

METRIC_DESCRIPTIONS = {
    "frames_total": "Frames received",
    "frames_dropped_total": "Frames that were received but not processed",
    "lag_seconds": "Latency from the arrival of a frame to the end of its processing",
    "camera_up": "Whether the camera is sending new frames",
    "last_frame_age_seconds": "Age of the latest frame",
    "sightings_total": "Sightings since the process started",
    "sightings_lost_total": "Sightings dropped during store outages",
    "store_up": "Whether the store can be read",
    "people": "Number of enrolled people",
    "drifting": "Whether a drift alarm is active",
    "drift_ratio": "The highest ratio of a drift statistic to its threshold",
    "generation": "The id of the serving generation",
    "generation_age_seconds": "Age of the serving generation",
    "explained_variance_ratio": "The fraction of the variance that the subspace explains",
    "noise_edge": "The upper Marchenko-Pastur edge",
    "components_above_edge": "Number of components whose variance exceeds the noise edge",
    "receiver_up": "Whether delivery works",
    "alert_backlog": "Stored events that await delivery",
    "alert_failures_total": "Failed delivery attempts",
    "alerts_rejected_total": "Events refused permanently",
    "alerts_lost_total": "Events that expired before delivery",
}
"""By name, without the prefix. A name that ends in `_total` is a counter; the others are gauges."""


class MetricsCollector(Collector):
    """Collects the metrics of `daemon` on each scrape. `clock` returns seconds since the epoch."""

    def __init__(
        self,
        daemon: Daemon,
        get_model_status: Callable[[], ModelStatus],
        clock: Callable[[], float],
    ) -> None:
        self._daemon, self._get_model_status, self._clock = daemon, get_model_status, clock
        self._lock = Lock()
        self._last_event_id = daemon.recognizer.newest_event_id()
        names = [source.name for source in daemon.sources if source.kind != SourceKind.FILE]
        self._sighting_counts = Counter(
            {(name, kind): 0 for name in names for kind in ("known", "stranger")}
        )

    def collect(self) -> Iterable[Metric]:
        """Yield all metrics. Those that come from the store are omitted while it is unreadable."""
        yield from self._collect_camera_metrics()
        yield _create_scalar("sightings_lost_total", self._daemon.write_queue.lost_count)
        try:
            store_metrics = [self._count_sightings(), *self._collect_model_metrics()]
            store_metrics += self._collect_receiver_metrics()
        except StoreError:
            store_metrics = []
        yield _create_scalar("store_up", bool(store_metrics))
        yield from store_metrics

    def _collect_camera_metrics(self) -> Iterator[Metric]:
        cameras = self._daemon.cameras
        health = {name: camera.get_health() for name, camera in cameras.items()}
        yield _create_labeled("frames_total", "source", health, attrgetter("frame_count"))
        yield _create_labeled("frames_dropped_total", "source", health, attrgetter("dropped_count"))
        yield _create_labeled("lag_seconds", "source", cameras, attrgetter("lag_s"))
        yield _create_labeled("camera_up", "source", health, lambda item: bool(item.healthy))
        get_age = attrgetter("last_frame_age_s")
        yield _create_labeled("last_frame_age_seconds", "source", health, get_age)

    def _count_sightings(self) -> Metric:
        """Read only the events since the previous scrape, so the log's length does not matter."""
        family = _create_family("sightings_total", "source", "kind")
        with self._lock:
            while events := self._daemon.recognizer.events(self._last_event_id):
                self._last_event_id = events[-1].id
                for event in events:
                    if isinstance(event, Sighting):
                        source = SINGLE_FILE_LABEL if event.file == event.source else event.source
                        self._sighting_counts[source, "known" if event.name else "stranger"] += 1
            for labels, count in self._sighting_counts.items():
                family.add_metric(labels, count)
        return family

    def _collect_receiver_metrics(self) -> Iterator[Metric]:
        statuses = {status.key: status for status in self._daemon.list_receiver_statuses()}
        yield _create_labeled("receiver_up", "receiver", statuses, lambda item: item.error is None)
        for name, attribute in (
            ("alert_backlog", "backlog"),
            ("alert_failures_total", "failure_count"),
            ("alerts_rejected_total", "rejected_count"),
            ("alerts_lost_total", "lost_count"),
        ):
            yield _create_labeled(name, "receiver", statuses, attrgetter(attribute))

    def _collect_model_metrics(self) -> Iterator[Metric]:
        model = self._get_model_status()
        checks = {name: drift.history[-1] for name, drift in model.sources.items() if drift.history}
        yield _create_scalar("people", model.person_count)
        yield _create_labeled("drifting", "source", model.sources, attrgetter("drifting"))
        yield _create_labeled("drift_ratio", "source", checks, lambda c: max(c.shares.values()))
        if generation := model.generation:
            yield _create_scalar("generation", generation.id)
            yield _create_scalar("generation_age_seconds", self._clock() - generation.created_at)
            yield _create_scalar("explained_variance_ratio", generation.spectrum.explained_variance)
            yield _create_scalar("noise_edge", generation.spectrum.noise_edge)
            yield _create_scalar("components_above_edge", generation.spectrum.above_edge)


def _create_family(name: str, *labels: str) -> CounterMetricFamily | GaugeMetricFamily:
    family_type = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    return family_type(f"stream_pca_{name}", METRIC_DESCRIPTIONS[name], labels=labels)


def _create_scalar(name: str, value: float) -> Metric:
    family = _create_family(name)
    family.add_metric([], value)
    return family


def _create_labeled(
    name: str, label: str, items: Mapping[str, T], get_value: Callable[[T], float | None]
) -> Metric:
    """Create one sample for each key of `items`. A value of None is omitted."""
    family = _create_family(name, label)
    for key, item in items.items():
        if (value := get_value(item)) is not None:
            family.add_metric([key], value)
    return family
