"""The parameter types through which FastAPI injects the attributes of `app.state` into routes."""

from asyncio import Semaphore
from threading import Event
from typing import Annotated, Any

from fastapi import Depends, Request

from stream_pca.daemon import Daemon
from stream_pca.recognizer import Recognizer
from stream_pca.web.auth import Authenticator, Caller
from stream_pca.web.cache import QueryCache
from stream_pca.web.conversion import ConversionJob
from stream_pca.web.health import HealthChecker
from stream_pca.web.metrics import MetricsCollector


def _inject_attribute(name: str) -> Any:
    async def get_attribute(request: Request) -> object:  # async avoids the thread pool
        return getattr(request.app.state, name)

    return Depends(get_attribute)


async def _get_caller(request: Request) -> object:
    return request.state.caller  # set by `SecurityMiddleware`


CallerDep = Annotated[Caller, Depends(_get_caller)]
RecognizerDep = Annotated[Recognizer, _inject_attribute("recognizer")]
DaemonDep = Annotated[Daemon, _inject_attribute("daemon")]
AuthenticatorDep = Annotated[Authenticator, _inject_attribute("authenticator")]
ConversionJobDep = Annotated[ConversionJob, _inject_attribute("conversion_job")]
QueryCacheDep = Annotated[QueryCache, _inject_attribute("query_cache")]
HealthCheckerDep = Annotated[HealthChecker, _inject_attribute("health_checker")]
MetricsCollectorDep = Annotated[MetricsCollector, _inject_attribute("metrics_collector")]
MaxUploadBytesDep = Annotated[int, _inject_attribute("max_upload_bytes")]
IdentifySemaphoreDep = Annotated[Semaphore, _inject_attribute("identify_semaphore")]
EnrollSemaphoreDep = Annotated[Semaphore, _inject_attribute("enroll_semaphore")]
ShutdownEventDep = Annotated[Event, _inject_attribute("shutdown_event")]
