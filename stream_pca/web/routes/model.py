"""The serving model, its figures, and the drift of each source."""

from datetime import tzinfo

from fastapi import APIRouter

from stream_pca.recognizer import Recognizer
from stream_pca.records.access import Role
from stream_pca.records.pipeline import FeatureChoice
from stream_pca.records.times import load_time_zone
from stream_pca.schemas.events import RebuildEvent
from stream_pca.schemas.http.images import encode_data_url
from stream_pca.schemas.http.model import (
    FeaturesResponse,
    FigureImageSchema,
    FigureSchema,
    ModelResponse,
)
from stream_pca.schemas.http.requests import AcceptDriftRequest
from stream_pca.schemas.http.system import ConversionResponse
from stream_pca.web.dependencies import ConversionJobDep, QueryCacheDep, RecognizerDep
from stream_pca.web.roles import require_role

router = APIRouter(prefix="/api/model", tags=["model"])


@router.get("", operation_id="describe_model")
@require_role(Role.VIEWER)
def describe_model(recognizer: RecognizerDep) -> ModelResponse:
    """Return the serving generation, and the drift status of each source."""
    return ModelResponse.from_record(recognizer.drift())


@router.get("/figures", operation_id="list_figures")
@require_role(Role.VIEWER)
def list_figures(
    cache: QueryCacheDep, dark: bool = False, time_zone: str | None = None
) -> list[FigureSchema]:
    """Return the figures of `stream-pca report`.

    Captions use `time_zone`, an IANA name. The default is the server's.
    """
    return cache.list_figures(is_dark=dark, time_zone=load_time_zone(time_zone))


@router.get("/features", operation_id="describe_features")
@require_role(Role.VIEWER)
def describe_features(recognizer: RecognizerDep) -> FeaturesResponse:
    """Return the store's features, and what it loses without neural ones."""
    return FeaturesResponse.from_record(recognizer.status())


@router.post("/rebuild", operation_id="rebuild")
@require_role(Role.ADMIN)
def rebuild_model(
    recognizer: RecognizerDep, refit: bool = False, features: FeatureChoice | None = None
) -> RebuildEvent:
    """Build a new generation.

    With `refit`, fit the subspace from scratch on the stored faces. With `features`, convert the
    store from its crops.
    """
    return recognizer.rebuild(refit=refit, features=features)


@router.post("/conversion", operation_id="start_conversion", status_code=202)
@require_role(Role.ADMIN)
def start_conversion(job: ConversionJobDep) -> ConversionResponse:
    """Start converting the store to neural features. Recognition continues meanwhile."""
    return job.start_conversion()


@router.get("/conversion", operation_id="describe_conversion")
@require_role(Role.VIEWER)
async def describe_conversion(job: ConversionJobDep) -> ConversionResponse:
    """Return the progress or the outcome of the last conversion that this process has started."""
    return job.get_status()


@router.post("/accept", operation_id="accept_drift", status_code=204)
@require_role(Role.ADMIN)
def accept_drift(recognizer: RecognizerDep, body: AcceptDriftRequest) -> None:
    """End a source's drift alarm, and start a new reference from its latest faces."""
    recognizer.accept_drift(body.source, since=body.since)


def render_figures(
    recognizer: Recognizer, is_dark: bool, time_zone: tzinfo | None
) -> list[FigureSchema]:
    """Render the sections of the report, without caching."""
    from stream_pca.report import render_sections  # imports matplotlib

    return [
        FigureSchema(
            id=section.id,
            title=section.title,
            caption=section.caption,
            images=[
                FigureImageSchema(label=item.label, url=encode_data_url(item.data, item.media_type))
                for item in section.images
            ],
        )
        for section in render_sections(recognizer.inspect(), dark=is_dark, time_zone=time_zone)
    ]
