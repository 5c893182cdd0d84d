"""The export of one person's data."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from stream_pca.records.access import Role
from stream_pca.schemas.http.requests import PersonName, RowId
from stream_pca.web.dependencies import RecognizerDep
from stream_pca.web.roles import require_role

router = APIRouter(prefix="/api", tags=["people"])


@router.get(
    "/people/export",
    operation_id="export_person",
    response_class=StreamingResponse,
    responses={200: {"content": {"application/zip": {}}}},
)
@require_role(Role.ADMIN)
def export_person(
    recognizer: RecognizerDep,
    name: PersonName,
    person_id: Annotated[
        RowId | None, Query(description="If this id does not have `name`, the status is 409")
    ] = None,
) -> StreamingResponse:
    """Return a ZIP archive of all that the store holds about a person."""
    return StreamingResponse(
        recognizer.stream_person_export(name, expected_person_id=person_id),
        media_type="application/zip",
        headers={"Content-Disposition": 'attachment; filename="export.zip"'},
    )
