"""The alert receivers: their delivery state, changes to the stored ones, and test alerts."""

from typing import Annotated

from fastapi import APIRouter, Query

from stream_pca.records.access import Role
from stream_pca.schemas.alerts import (
    AddReceiverRequest,
    AlertTestOutput,
    ReceiverDetailsOutput,
    RemovedReceiverOutput,
)
from stream_pca.web.dependencies import DaemonDep, RecognizerDep
from stream_pca.web.roles import require_role
from stream_pca.web.routes.sources import apply_stored_changes

router = APIRouter(tags=["alerts"])


@router.get("/api/alerts", operation_id="list_receivers")
@require_role(Role.VIEWER)
def list_receivers(recognizer: RecognizerDep) -> list[ReceiverDetailsOutput]:
    """Return each receiver's delivery state and options. No label contains a secret."""
    return [ReceiverDetailsOutput.from_details(each) for each in recognizer.list_receivers()]


@router.post("/api/alerts", operation_id="add_receiver")
@require_role(Role.ADMIN)
def add_receiver(daemon: DaemonDep, body: AddReceiverRequest) -> ReceiverDetailsOutput:
    """Store a receiver, and start to deliver to it."""
    details = daemon.recognizer.add_receiver(**body.model_dump())
    apply_stored_changes(daemon)
    return ReceiverDetailsOutput.from_details(details)


@router.delete("/api/alerts", operation_id="remove_receiver")
@require_role(Role.ADMIN)
def remove_receiver(daemon: DaemonDep, key: str) -> RemovedReceiverOutput:
    """Remove a stored receiver, and discard its backlog."""
    daemon.recognizer.remove_receiver(key)
    apply_stored_changes(daemon)
    return RemovedReceiverOutput(removed=key)


@router.post("/api/alerts/test", operation_id="send_test_alerts")
@require_role(Role.ADMIN)
def send_test_alerts(
    recognizer: RecognizerDep,
    key: Annotated[str | None, Query(description="One receiver. The default is all")] = None,
) -> list[AlertTestOutput]:
    """Send a test alert to each receiver. The status is 200 even if a delivery fails."""
    return [AlertTestOutput.from_record(each) for each in recognizer.send_test_alerts(key)]
