"""The conversion to neural features in the background."""

from dataclasses import replace

from stream_pca import Recognizer
from stream_pca.records.audit import AuditAction, AuditFilter
from stream_pca.storage.locks import LEARNER_LOCK
from tests.servers import wait_until
from tests.web.harness import run_web_server

PATH = "/api/model/conversion"


def wait_for_outcome(server):
    return wait_until(lambda: (status := server.get_json(PATH))["state"] != "running" and status)


def test_conversion_reports_progress_and_is_attributed_to_its_caller(hub, recognizer, tmp_path):
    pipelines, model_files = recognizer.services.pipelines, hub.serve_tiny_networks(tmp_path)
    pipelines.model_files = replace(model_files, progress=pipelines.model_files.progress)
    with run_web_server(recognizer) as server:
        assert server.get_json(PATH)["state"] == "idle"
        with recognizer.services.store.acquire_lock(LEARNER_LOCK, wait=True):
            assert server.client.post(PATH).status_code == 202
            assert server.client.post(PATH).status_code == 409
            wait_until(lambda: server.get_json(PATH)["step_fraction"] == 1)  # of a download
            assert server.get_json(PATH)["state"] == "running"
        assert wait_for_outcome(server)["state"] == "completed"
        assert server.get_json("/api/model/features")["features"] == "neural"
    (entry,) = recognizer.list_audit_entries(AuditFilter(action=AuditAction.CONVERT))
    assert entry.actor == "token"


def test_failed_conversion_reports_its_error_and_can_be_repeated():
    with Recognizer(features="gradients") as recognizer, run_web_server(recognizer) as server:
        for _ in range(2):  # the hub is offline
            assert server.client.post(PATH).status_code == 202
            status = wait_for_outcome(server)
            assert status["state"] == "failed" and status["error"]
        assert server.get_json("/api/model/features")["features"] == "gradients"
