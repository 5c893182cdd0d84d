"""Attendance, and the CSV exports."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from stream_pca.records.access import Role
from stream_pca.schemas.attendance import AttendanceSchema
from stream_pca.schemas.http.reports import AttendanceQuery, SightingExportQuery
from stream_pca.web.dependencies import RecognizerDep
from stream_pca.web.roles import require_role

router = APIRouter(prefix="/api", tags=["reports"])

_CSV_TYPE = "text/csv"
_CSV_ROUTE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {_CSV_TYPE: {"schema": {"type": "string"}}}}},
}


@router.get("/attendance", operation_id="get_attendance")
@require_role(Role.VIEWER)
def get_attendance(
    recognizer: RecognizerDep, query: Annotated[AttendanceQuery, Query()]
) -> list[AttendanceSchema]:
    """List each person's first and last time seen and visits, per day, by date and then name."""
    rows = recognizer.get_attendance(
        query.since, query.until, name=query.name, time_zone=query.time_zone
    )
    return list(map(AttendanceSchema.from_record, rows))


@router.get("/attendance.csv", operation_id="export_attendance_csv", **_CSV_ROUTE)
@require_role(Role.VIEWER)
def export_attendance_csv(
    recognizer: RecognizerDep, query: Annotated[AttendanceQuery, Query()]
) -> Response:
    """Return the attendance as CSV."""
    text = recognizer.export_attendance_csv(
        query.since, query.until, name=query.name, time_zone=query.time_zone
    )
    return Response(text, media_type=_CSV_TYPE, headers=_create_headers("attendance.csv"))


@router.get("/sightings.csv", operation_id="export_sightings_csv", **_CSV_ROUTE)
@require_role(Role.VIEWER)
def export_sightings_csv(
    recognizer: RecognizerDep, query: Annotated[SightingExportQuery, Query()]
) -> Response:
    """Stream the sightings as CSV, newest first."""
    chunks = recognizer.export_sightings_csv(
        query.to_filter(), limit=query.limit, time_zone=query.time_zone
    )
    return StreamingResponse(chunks, media_type=_CSV_TYPE, headers=_create_headers("sightings.csv"))


def _create_headers(file_name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{file_name}"'}
