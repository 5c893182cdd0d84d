"""A webhook receiver whose responses a test controls, and helpers for the outbox."""

import json
import threading
import time
from contextlib import contextmanager

import pytest

from stream_pca.daemon.alerts.dispatcher import AlertDispatcher
from stream_pca.daemon.alerts.registration import register_receivers
from stream_pca.settings.alerts import AlertSettings
from tests.servers import run_http_server
from tests.sinks.events import STRANGER


class Webhook:
    """`respond(payload)` returns the arguments of the reply: a status and, optionally, headers.

    Requests block while `responsive` is cleared.
    """

    def __init__(self):
        self.respond = lambda _payload: (200,)
        self.request_times_s, self.accepted = [], []
        self.responsive = threading.Event()
        self.responsive.set()

    def __call__(self, request):
        self.request_times_s.append(time.monotonic())
        self.responsive.wait(60)
        payload = json.loads(request.body)
        response = self.respond(payload)
        if response[0] == 200:
            self.accepted.append(payload)
        request.reply(*response)

    def get_accepted_ids(self):
        return [payload["id"] for payload in self.accepted]

    def get_sightings(self):
        return [payload for payload in self.accepted if payload["event"] == "sighting"]


@pytest.fixture
def webhook():
    handler = Webhook()
    with run_http_server(handler) as handler.url:
        yield handler
        handler.responsive.set()


def add_events(recognizer, events):
    """Store `events` in one transaction, and return their ids."""
    with recognizer.services.store.write() as tx:
        return [tx.events.add_event(event).id for event in events]


def add_sightings(recognizer, count, source="door", age_s=0):
    """Store sightings of strangers, and return their ids."""
    sighting = STRANGER.model_copy(update={"time": time.time() - age_s, "source": source})
    return add_events(recognizer, [sighting] * count)


def add_people(recognizer, *names):
    """Store people without faces, and return their ids."""
    with recognizer.services.store.write() as tx:
        return [tx.people.find_or_add_person(name) for name in names]


@contextmanager
def run_dispatcher(recognizer, is_finishing=True, **alert):
    """Yield a dispatcher and its thread, which ends with the backlog if `is_finishing`."""
    services, finishing = recognizer.services, threading.Event()
    dispatcher = AlertDispatcher(services.store, services.alerts, AlertSettings(**alert), list)
    dispatcher.source_names = ["door"]
    if is_finishing:
        finishing.set()
    thread = threading.Thread(target=dispatcher.run, args=(finishing,))
    thread.start()
    try:
        yield dispatcher, thread
    finally:
        finishing.set()
        dispatcher.close()
        thread.join()


def deliver_backlog(recognizer, **alert):
    with run_dispatcher(recognizer, **alert) as (dispatcher, thread):
        thread.join()
    assert dispatcher.report_undelivered_events() == 0


def read_retained(broker):
    """Return the retained payloads by topic, as bytes."""
    subscriber = broker.subscribe("#")
    subscriber.close()
    return {each.topic: each.payload for each in subscriber.messages if each.retain}


def read_retained_images(broker):
    return [data for topic, data in read_retained(broker).items() if topic.endswith("/image")]


def register_alerts(recognizer, *alerts):
    receivers = [AlertSettings(**alert).describe_receiver() for alert in alerts]
    register_receivers(recognizer.services.store, receivers)


def get_receiver_statuses(recognizer):
    with recognizer.services.store.read() as tx:
        return tx.receivers.list_statuses()
