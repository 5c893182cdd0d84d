"""Assembly of the ASGI application: state, middleware, routes and static files."""

import mimetypes
from asyncio import Semaphore
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from threading import Event

from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from stream_pca.daemon import Daemon
from stream_pca.services.status import StatusService
from stream_pca.web.auth import Authenticator
from stream_pca.web.cache import QueryCache
from stream_pca.web.conversion import ConversionJob
from stream_pca.web.errors import ERROR_RESPONSES, register_error_handlers
from stream_pca.web.health import HealthChecker
from stream_pca.web.metrics import MetricsCollector
from stream_pca.web.middleware import STATIC_PATH_PREFIX, SecurityMiddleware
from stream_pca.web.openapi import Application
from stream_pca.web.routes import (
    access,
    alerts,
    export,
    live,
    model,
    people,
    reports,
    sightings,
    sources,
    system,
)

PAGE_DIRECTORY = Path(__file__).with_name("page")

MAX_CONCURRENT_UPLOADS = 2
"""For each upload route. Decoding a huge photo needs 1 GB, and the cameras need CPU time too."""


def create_app(
    daemon: Daemon,
    authenticator: Authenticator,
    status_service: StatusService,
    clock: Callable[[], float],
    shutdown_event: Event,
) -> FastAPI:
    """Return the application that serves `daemon`. Setting `shutdown_event` ends event streams."""
    app = Application(
        title="stream-pca",
        summary="See who came, name the strangers, and correct mistakes",
        version=version("stream-pca"),
        docs_url=None,  # Swagger UI and ReDoc load their scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,
    )
    state, recognizer = app.state, daemon.recognizer
    cache = QueryCache(recognizer, status_service, partial(model.render_figures, recognizer))
    state.daemon, state.recognizer, state.query_cache = daemon, recognizer, cache
    state.authenticator = authenticator
    state.health_checker = HealthChecker(daemon, status_service.probe_store, cache.get_model_status)
    state.metrics_collector = MetricsCollector(daemon, cache.get_model_status, clock)
    state.max_upload_bytes = int(recognizer.settings.web.max_upload_megabytes * 1e6)
    state.identify_semaphore = Semaphore(MAX_CONCURRENT_UPLOADS)
    state.enroll_semaphore = Semaphore(MAX_CONCURRENT_UPLOADS)
    state.conversion_job = ConversionJob(partial(recognizer.rebuild, features="neural"))
    state.shutdown_event = shutdown_event

    app.add_middleware(SecurityMiddleware, authenticator, state.max_upload_bytes)
    register_error_handlers(app)

    # This dependency only documents the scheme. `SecurityMiddleware` enforces it.
    bearer_scheme = Depends(HTTPBearer(auto_error=False))
    for module in (
        people,
        export,
        sightings,
        reports,
        live,
        sources,
        model,
        alerts,
        access,
        system,
    ):
        app.include_router(module.router, dependencies=[bearer_scheme], responses=ERROR_RESPONSES)
    app.include_router(system.public_router)

    # The Windows registry may map these to text/plain, which a browser refuses to run or apply.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    index_path = PAGE_DIRECTORY / "index.html"
    app.add_route("/", lambda _: FileResponse(index_path), include_in_schema=False)
    app.mount(STATIC_PATH_PREFIX, StaticFiles(directory=PAGE_DIRECTORY))
    return app
