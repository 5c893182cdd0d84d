"""The sighting log, search, stranger groups, corrections and non-faces."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from stream_pca.errors import UsageError
from stream_pca.records.access import Role
from stream_pca.schemas.events import Sighting
from stream_pca.schemas.http.enrollment import EnrollmentResponse
from stream_pca.schemas.http.requests import (
    AssignRequest,
    ConditionalRequest,
    DismissRequest,
    RowId,
    SightingQuery,
    UndoAssignRequest,
    UndoDismissRequest,
)
from stream_pca.schemas.http.search import SearchResponse
from stream_pca.schemas.search import SightingMatch
from stream_pca.schemas.sightings import CorrectionSchema, NonFaceSchema, StrangerGroupSchema
from stream_pca.web.dependencies import IdentifySemaphoreDep, RecognizerDep
from stream_pca.web.openapi import JPEG_ROUTE
from stream_pca.web.roles import require_role
from stream_pca.web.uploads import describe_upload_body, receive_uploads

router = APIRouter(prefix="/api", tags=["sightings"])


@router.get("/sightings", operation_id="list_sightings")
@require_role(Role.VIEWER)
def list_sightings(
    recognizer: RecognizerDep, query: Annotated[SightingQuery, Query()]
) -> list[Sighting]:
    """List sightings, newest first."""
    return list(recognizer.sightings(query.to_filter(), limit=query.limit))


@router.get("/sightings/{sighting_id}/picture", operation_id="sighting_picture", **JPEG_ROUTE)
@require_role(Role.VIEWER)
def get_sighting_image(recognizer: RecognizerDep, sighting_id: RowId) -> Response:
    """Return the crop of a sighting's best face, until it expires."""
    return Response(recognizer.sighting_jpeg(sighting_id), media_type="image/jpeg")


@router.get("/sightings/{sighting_id}/scene", operation_id="get_sighting_scene", **JPEG_ROUTE)
@require_role(Role.VIEWER)
def get_sighting_scene(recognizer: RecognizerDep, sighting_id: RowId) -> Response:
    """Return the whole image of a sighting, until it expires."""
    return Response(recognizer.get_scene_jpeg(sighting_id), media_type="image/jpeg")


@router.post("/search", operation_id="search", openapi_extra=describe_upload_body(file_count=1))
@require_role(Role.VIEWER)
async def search_photo(
    recognizer: RecognizerDep,
    semaphore: IdentifySemaphoreDep,
    request: Request,
    face: Annotated[
        int | None, Query(ge=1, description="Selects a face, from 1 at the left")
    ] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> SearchResponse:
    """Find the past sightings of the face in a photo. Only an audit entry is stored."""
    async with receive_uploads(request) as inputs, semaphore:
        if len(inputs) > 1:
            raise UsageError(f"expected one photo, got {len(inputs)} files")
        search = await run_in_threadpool(recognizer.search_photo, inputs[0], face=face, limit=limit)
    return SearchResponse.from_record(search)


@router.get("/sightings/earlier", operation_id="find_earlier_sightings")
@require_role(Role.VIEWER)
def find_earlier_sightings(recognizer: RecognizerDep, person_id: RowId) -> list[SightingMatch]:
    """List the strangers' sightings that show an enrolled person. Assign them to accept them."""
    return recognizer.find_earlier_sightings(person_id=person_id)


@router.post("/sightings/{sighting_id}/correct", operation_id="correct")
@require_role(Role.OPERATOR)
def correct_sighting(
    recognizer: RecognizerDep, sighting_id: RowId, body: ConditionalRequest | None = None
) -> CorrectionSchema:
    """Remove a wrong name from a sighting, and store its faces as hard negatives of that person."""
    expected = body.to_expected_state() if body else None
    effect = recognizer.correct_sighting(sighting_id, expected=expected)
    return CorrectionSchema.from_effect(sighting_id, effect)


@router.post("/sightings/assign", operation_id="assign")
@require_role(Role.OPERATOR)
def assign_sightings(recognizer: RecognizerDep, body: AssignRequest) -> EnrollmentResponse:
    """Assign `sightings` to a person, and enroll their faces."""
    result = recognizer.assign(
        body.name,
        body.sightings,
        person_id=body.person_id,
        create_only=body.create_only,
        expected=body.to_expected_state(),
    )
    return EnrollmentResponse.from_record(result)


@router.post("/sightings/assign/undo", operation_id="undo_assign", status_code=204)
@require_role(Role.OPERATOR)
def undo_assignment(recognizer: RecognizerDep, body: UndoAssignRequest) -> None:
    """Undo the naming of strangers' sightings. The response is 409 if that cannot be exact."""
    recognizer.undo_assign(body.person_id, body.sightings)


@router.post("/sightings/dismiss", operation_id="dismiss", status_code=204)
@require_role(Role.OPERATOR)
def dismiss_sightings(recognizer: RecognizerDep, body: DismissRequest) -> None:
    """Remove `sightings` from the stranger groups."""
    expected = body.to_expected_state()
    recognizer.dismiss(body.sightings, not_a_face=body.not_a_face, expected=expected)


@router.post("/sightings/dismiss/undo", operation_id="undo_dismiss", status_code=204)
@require_role(Role.OPERATOR)
def undo_dismissal(recognizer: RecognizerDep, body: UndoDismissRequest) -> None:
    """Undo a dismissal, with or without `not_a_face`."""
    recognizer.undo_dismiss(body.sightings)


@router.get("/non-faces", operation_id="list_non_faces")
@require_role(Role.VIEWER)
def list_non_faces(recognizer: RecognizerDep) -> list[NonFaceSchema]:
    """List the detections that were dismissed with `not_a_face`, newest first."""
    return [NonFaceSchema.from_record(non_face) for non_face in recognizer.list_non_faces()]


@router.get("/non-faces/{non_face_id}/picture", operation_id="get_non_face_image", **JPEG_ROUTE)
@require_role(Role.VIEWER)
def get_non_face_image(recognizer: RecognizerDep, non_face_id: RowId) -> Response:
    """Return the best crop of a non-face."""
    return Response(recognizer.get_non_face_jpeg(non_face_id), media_type="image/jpeg")


@router.delete("/non-faces/{non_face_id}", operation_id="undo_non_face", status_code=204)
@require_role(Role.OPERATOR)
def undo_non_face(recognizer: RecognizerDep, non_face_id: RowId) -> None:
    """Stop suppressing a non-face, and restore its sightings."""
    recognizer.undo_non_face(non_face_id)


@router.get("/strangers", operation_id="list_strangers")
@require_role(Role.VIEWER)
def list_strangers(recognizer: RecognizerDep) -> list[StrangerGroupSchema]:
    """List strangers' sightings, grouped by person, with the largest group first."""
    return [StrangerGroupSchema.from_record(group) for group in recognizer.strangers()]


@router.get("/sources", operation_id="list_sources")
@require_role(Role.VIEWER)
def list_sources(recognizer: RecognizerDep) -> list[str]:
    """List the name of every source in the log."""
    return recognizer.sources()
