"""The released schema names of the OpenAPI document. Each route sets its own `operation_id`."""

import json
import re
from typing import Any

from fastapi import APIRouter, FastAPI, Response

from stream_pca.web.roles import RolePolicy

JPEG_ROUTE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"image/jpeg": {}}}},
}
"""The decorator options of a route that returns a JPEG."""

SCHEMA_NAMES = {
    "AcceptDriftRequest": "Accepting",
    "AssignRequest": "Assigning",
    "CameraStateSchema": "CameraState",
    "CorrectionSchema": "Corrected",
    "DismissRequest": "Dismissing",
    "DriftStatusSchema": "SourceDrift",
    "EnrollmentResponse": "Intake",
    "ErasureSummarySchema": "ErasureSummary",
    "ErrorResponse": "Failure",
    "FaceChoiceSchema": "Choice",
    "FigureImageSchema": "Picture",
    "FigureSchema": "Figure",
    "FileMessageSchema": "Remark",
    "HealthResponse": "Health",
    "IdentificationResponse": "Identified",
    "IdentifiedFaceSchema": "Identity",
    "LimitsResponse": "Limits",
    "LiveSourceSchema": "Watched",
    "MergeRequest": "Merging",
    "ModelResponse": "Model",
    "NonFaceSchema": "NonFace",
    "PersonSchema": "Person",
    "RejectedFileSchema": "Refusal",
    "RenameRequest": "Renaming",
    "SessionResponse": "Session",
    "StoredFaceSchema": "Face",
    "StrangerGroupSchema": "Group",
}
"""Maps a class name to its name in the document. An unlisted class keeps its name."""

_CLASS_NAME_PATTERN = re.compile(rf'(?<=["/])({"|".join(SCHEMA_NAMES)})(?=")')
"""Matches a class name as a component key, as a title, or at the end of a `$ref`."""


class Application(FastAPI):
    """A FastAPI application whose document uses `SCHEMA_NAMES`, and has each `x-required-role`.

    Attributes
    ----------
    role_policy : RolePolicy
        The roles that the routes of the included routers declare.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.role_policy = RolePolicy()

    def include_router(self, router: APIRouter, **options: Any) -> None:
        super().include_router(router, **options)
        self.role_policy.add_router(router)

    def openapi(self) -> dict[str, Any]:
        text = json.dumps(super().openapi())
        document = json.loads(_CLASS_NAME_PATTERN.sub(lambda match: SCHEMA_NAMES[match[1]], text))
        roles = self.role_policy.list_declared_roles()
        for operations in document["paths"].values():
            for operation in operations.values():
                if role := roles.get(operation["operationId"]):
                    operation["x-required-role"] = role.value
        return dict(document)
