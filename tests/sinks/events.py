"""One event of each kind, and a sink factory."""

from stream_pca.schemas.events import CameraEvent, DriftEvent, RebuildEvent, Sighting
from stream_pca.settings.alerts import AlertSettings
from stream_pca.sinks import create_sink

TIME = 1_772_348_400.0
STRANGER = Sighting(
    id=7,
    time=TIME,
    source="door",
    name=None,
    person_id=None,
    score=0.25,
    box=(1, 2, 50, 50),
    generation=1,
)
KNOWN = STRANGER.model_copy(update={"id": 8, "name": "민수 #+/", "person_id": 1})
CAMERA = CameraEvent(id=9, time=TIME, source="door", healthy=False, message="no frames")
DRIFT = DriftEvent(id=10, time=TIME, source="yard", drifting=True, cause="darker", message="dark")
REBUILD = RebuildEvent(id=11, time=TIME, generation=2, accepted=True, message="rebuilt")
EVENTS = [STRANGER, KNOWN, CAMERA, DRIFT, REBUILD]


def create_test_sink(publishes_availability=True, **settings):
    alert = AlertSettings.model_validate(settings)
    return create_sink(alert, "abc", publishes_availability=publishes_availability)
