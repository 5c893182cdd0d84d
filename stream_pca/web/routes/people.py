"""Identification, verification, and the gallery of enrolled people."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from stream_pca.errors import InputError, UsageError
from stream_pca.records.access import Role
from stream_pca.schemas.gallery import ErasureSummarySchema, PersonSchema, StoredFaceSchema
from stream_pca.schemas.http.enrollment import EnrollmentPreviewResponse, EnrollmentResponse
from stream_pca.schemas.http.people import (
    ErasureRequest,
    ExpectedFaceCount,
    ExpectedPersonId,
    MergeRequest,
    RenameRequest,
)
from stream_pca.schemas.http.requests import PersonName, RowId
from stream_pca.schemas.identification import IdentificationResponse, VerificationSchema
from stream_pca.web.dependencies import (
    EnrollSemaphoreDep,
    IdentifySemaphoreDep,
    RecognizerDep,
)
from stream_pca.web.disconnects import watch_disconnect
from stream_pca.web.openapi import JPEG_ROUTE
from stream_pca.web.roles import require_role
from stream_pca.web.uploads import describe_upload_body, receive_uploads

router = APIRouter(prefix="/api", tags=["people"])

FaceNumber = Annotated[
    int | None, Query(ge=1, description="Selects a face of a single file, from 1 at the left")
]
FaceNumbers = Annotated[
    list[int] | None, Query(description="Like `face`, but repeated once for each file, in order")
]
FaceOwnerId = Annotated[RowId | None, Query(description="Refuse another person's face with 409")]


@router.post("/identify", operation_id="identify", openapi_extra=describe_upload_body(file_count=1))
@require_role(Role.VIEWER)
async def identify_photo(
    recognizer: RecognizerDep, semaphore: IdentifySemaphoreDep, request: Request
) -> IdentificationResponse:
    """Identify the faces in a photo. Nothing is stored."""
    async with receive_uploads(request) as inputs, semaphore:
        if len(inputs) > 1:
            raise UsageError(f"expected one photo, got {len(inputs)} files")
        (result,) = await run_in_threadpool(lambda: list(recognizer.identify_all(*inputs)))
    if result.error:
        raise InputError(f"{result.file}: {result.error}")
    return IdentificationResponse.from_record(result)


@router.post("/verify", operation_id="verify", openapi_extra=describe_upload_body(file_count=2))
@require_role(Role.VIEWER)
async def verify_photos(
    recognizer: RecognizerDep, semaphore: IdentifySemaphoreDep, request: Request
) -> VerificationSchema:
    """Decide whether the largest faces of two photos show one person. Nothing is stored."""
    async with receive_uploads(request) as inputs, semaphore:
        if len(inputs) != 2:
            raise UsageError(f"expected two photos, got {len(inputs)}")
        result = await run_in_threadpool(recognizer.verify_faces, *inputs)
    return VerificationSchema.from_record(result)


@router.get("/people", operation_id="list_people")
@require_role(Role.VIEWER)
def list_people(recognizer: RecognizerDep) -> list[PersonSchema]:
    """List the enrolled people, sorted by name."""
    return [PersonSchema.from_record(person) for person in recognizer.people()]


@router.post("/people", operation_id="enroll", openapi_extra=describe_upload_body())
@require_role(Role.OPERATOR)
async def enroll_person(
    recognizer: RecognizerDep,
    semaphore: EnrollSemaphoreDep,
    request: Request,
    name: PersonName,
    face: FaceNumber = None,
    faces: FaceNumbers = None,
    person_id: ExpectedPersonId = None,
    create_only: Annotated[bool, Query(description="Refuse a taken name with 409")] = False,
) -> EnrollmentResponse:
    """Add photos or videos of a new or enrolled person. A refused file does not stop the others.

    With `face` or `faces`, a chosen face replaces another that was enrolled from the same file.
    If the client disconnects before the commit, nothing is enrolled.
    """
    if face and faces:
        raise UsageError("face and faces exclude each other")
    enroll = partial(
        recognizer.enroll, face=faces or face, person_id=person_id, create_only=create_only
    )
    async with receive_uploads(request) as inputs, watch_disconnect(request) as event, semaphore:
        result = await run_in_threadpool(enroll, name, *inputs, cancel_event=event)
    return EnrollmentResponse.from_record(result)


@router.post(
    "/people/preview", operation_id="preview_enrollment", openapi_extra=describe_upload_body()
)
@require_role(Role.OPERATOR)
async def preview_enrollment(
    recognizer: RecognizerDep,
    semaphore: EnrollSemaphoreDep,
    request: Request,
    name: PersonName | None = None,
    face: FaceNumber = None,
) -> EnrollmentPreviewResponse:
    """Return the faces of each file, and the one that would be enrolled. Nothing is stored."""
    async with receive_uploads(request) as inputs, semaphore:
        result = await run_in_threadpool(recognizer.preview_enroll, name, *inputs, face=face)
    return EnrollmentPreviewResponse.from_record(result)


@router.delete("/people", operation_id="forget", status_code=204)
@require_role(Role.ADMIN)
def delete_person(
    recognizer: RecognizerDep,
    name: PersonName,
    person_id: ExpectedPersonId = None,
    face_count: ExpectedFaceCount = None,
) -> None:
    """Erase a person permanently: faces, sightings, and their contribution to the subspace."""
    recognizer.forget(name, person_id=person_id, face_count=face_count)


@router.get("/people/erasure", operation_id="preview_forget")
@require_role(Role.ADMIN)
def preview_erasure(recognizer: RecognizerDep, name: PersonName) -> ErasureSummarySchema:
    """Count what the erasure of a person would delete. Nothing is changed."""
    return ErasureSummarySchema.from_record(recognizer.preview_forget(name))


@router.post("/people/erasure", operation_id="erase_person")
@require_role(Role.ADMIN)
def erase_person(recognizer: RecognizerDep, body: ErasureRequest) -> ErasureSummarySchema:
    """Erase a person, as `DELETE /api/people` does, and return counts of what was deleted."""
    summary = recognizer.forget(body.name, person_id=body.person_id, face_count=body.face_count)
    return ErasureSummarySchema.from_record(summary)


@router.post("/people/rename", operation_id="rename", status_code=204)
@require_role(Role.OPERATOR)
def rename_person(recognizer: RecognizerDep, body: RenameRequest) -> None:
    """Change `name` to `to`, also in past sightings."""
    recognizer.rename(body.name, body.to, person_id=body.person_id)


@router.post("/people/merge", operation_id="merge", status_code=204)
@require_role(Role.OPERATOR)
def merge_people(recognizer: RecognizerDep, body: MergeRequest) -> None:
    """Move the faces and sightings of `name` to `into`, and delete `name`."""
    recognizer.merge(
        body.name,
        body.into,
        person_id=body.person_id,
        face_count=body.face_count,
        into_person_id=body.into_person_id,
    )


@router.get("/people/picture", operation_id="person_picture", **JPEG_ROUTE)
@require_role(Role.VIEWER)
def get_person_image(recognizer: RecognizerDep, name: PersonName) -> Response:
    """Return the crop of a person's highest-quality face."""
    best_face = max(recognizer.faces(name), key=lambda face: face.quality)
    return get_face_image(recognizer, best_face.id)


@router.get("/faces", operation_id="list_faces")
@require_role(Role.VIEWER)
def list_faces(recognizer: RecognizerDep, name: PersonName) -> list[StoredFaceSchema]:
    """List a person's enrolled faces, oldest first."""
    return [StoredFaceSchema.from_record(face) for face in recognizer.faces(name)]


@router.get("/faces/{face_id}/picture", operation_id="face_picture", **JPEG_ROUTE)
@require_role(Role.VIEWER)
def get_face_image(recognizer: RecognizerDep, face_id: RowId) -> Response:
    """Return the crop of an enrolled face."""
    return Response(recognizer.face_jpeg(face_id), media_type="image/jpeg")


@router.delete("/faces/{face_id}", operation_id="remove_face", status_code=204)
@require_role(Role.OPERATOR)
def remove_face(recognizer: RecognizerDep, face_id: RowId, person_id: FaceOwnerId = None) -> None:
    """Remove an enrolled face, unless it is the person's only face."""
    recognizer.remove_face(face_id, person_id=person_id)
