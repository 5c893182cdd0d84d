"""The image of a sighting in webhooks, notifications and retained MQTT messages."""

import json
from base64 import b64decode

import pytest

from stream_pca import Recognizer, Settings
from stream_pca.synthetic import render_portrait
from tests.daemon.receivers import (
    add_sightings,
    deliver_backlog,
    read_retained,
    read_retained_images,
    register_alerts,
    run_dispatcher,
)
from tests.scenes import ANA, CY
from tests.servers import wait_until


def add_photo(recognizer, person):
    """Store one sighting, and return its scene."""
    (sighting,) = recognizer.watch(render_portrait(person, 5), source="door")
    return recognizer.get_scene_jpeg(sighting.id)


def test_only_a_phone_gets_the_image_by_default(recognizer, ntfy, webhook, broker):
    alerts = [
        {"apprise": ntfy.url},
        {"apprise": ntfy.url + "&tags=text", "include_image": False},
        {"webhook": webhook.url},
        {"webhook": f"{webhook.url}/image", "include_image": True},
        {"mqtt": broker.url},
    ]
    register_alerts(recognizer, *alerts)
    scene = add_photo(recognizer, CY)
    for alert in alerts:
        deliver_backlog(recognizer, **alert)
    assert [notification.image for notification in ntfy.accepted] == [scene, None]
    plain, with_image = webhook.get_sightings()
    assert b64decode(with_image.pop("image_base64")) == scene and with_image == plain
    assert not any("image" in topic for topic in read_retained(broker))


def test_the_image_precedes_its_event_and_a_sighting_without_one_clears_it(recognizer, broker):
    alert, subscriber = (
        {"mqtt": broker.url, "include_image": True},
        broker.subscribe("stream-pca/#"),
    )
    register_alerts(recognizer, alert)
    with run_dispatcher(recognizer, is_finishing=False, **alert):
        wait_until(lambda: any("/image/" in topic for topic in read_retained(broker)))
        scene = add_photo(recognizer, CY)
        wait_until(lambda: any(each.topic.endswith("/sighting") for each in subscriber.messages))
    retained = read_retained(broker)
    (config,) = (json.loads(retained[topic]) for topic in retained if "/image/" in topic)
    assert (retained[config["image_topic"]], config["content_type"]) == (scene, "image/jpeg")
    levels = [message.topic.rpartition("/")[2] for message in subscriber.messages]
    assert levels.index("image") < levels.index("events") < levels.index("sighting")
    deliver_backlog(recognizer, **alert)
    assert read_retained_images(broker) == [scene]
    add_sightings(recognizer, 1)
    deliver_backlog(recognizer, **alert)
    assert read_retained_images(broker) == []


@pytest.mark.parametrize("is_daemon_running", [True, False])
def test_forget_clears_the_retained_image(enrolled_recognizer, broker, is_daemon_running):
    recognizer, alert = enrolled_recognizer, {"mqtt": broker.url, "include_image": True}
    register_alerts(recognizer, alert)
    scene = add_photo(recognizer, ANA)
    with Recognizer(settings=Settings(alerts=[alert])) as command:
        with run_dispatcher(recognizer, is_finishing=False, **alert):
            wait_until(lambda: read_retained_images(broker) == [scene])
            if is_daemon_running:
                command.forget("Ana")
                wait_until(lambda: not read_retained_images(broker))
        if not is_daemon_running:
            command.forget("Ana")
    assert not any("/image" in topic for topic in read_retained(broker) if "config" not in topic)


def test_a_restarted_daemon_clears_the_image_when_it_expires(recognizer, broker, clock):
    alert = {"mqtt": broker.url, "include_image": True}
    register_alerts(recognizer, alert)
    scene = add_photo(recognizer, CY)
    deliver_backlog(recognizer, **alert)
    with run_dispatcher(recognizer, is_finishing=False, **alert):
        wait_until(lambda: b"online" in read_retained(broker).values())
        assert read_retained_images(broker) == [scene]
        clock.now += (recognizer.status().retention.faces_days + 1) * 86_400
        wait_until(lambda: not read_retained_images(broker))


def test_the_broker_expires_the_image_without_a_daemon(recognizer, broker, clock):
    alert, subscriber = (
        {"mqtt": broker.url, "include_image": True},
        broker.subscribe("stream-pca/+/+/image"),
    )
    register_alerts(recognizer, alert)
    scene = add_photo(recognizer, CY)
    clock.now += recognizer.status().retention.faces_days * 86_400 - 2
    deliver_backlog(recognizer, **alert)
    wait_until(lambda: [message.payload for message in subscriber.messages] == [scene])
    wait_until(lambda: not read_retained_images(broker))


def test_disabling_include_image_removes_the_image_and_its_entity(recognizer, broker):
    register_alerts(recognizer, {"mqtt": broker.url})
    add_photo(recognizer, CY)
    for include_image in (True, False):
        deliver_backlog(recognizer, mqtt=broker.url, include_image=include_image)
        assert any("image" in topic for topic in read_retained(broker)) is include_image
