"""The minimum role of each route. A route that declares none is for admins only."""

from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import APIRouter
from fastapi.routing import APIRoute

from stream_pca.records.access import Role

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

OPENAPI_PATH = "/openapi.json"

_ROLE_ATTRIBUTE = "required_role"


def require_role(role: Role) -> Callable[[Endpoint], Endpoint]:
    """Return a decorator that opens a route to `role` and the higher roles.

    `SecurityMiddleware` enforces it before the body is read, which a FastAPI dependency cannot.
    """

    def declare_role(endpoint: Endpoint) -> Endpoint:
        setattr(endpoint, _ROLE_ATTRIBUTE, role)
        return endpoint

    return declare_role


class RolePolicy:
    """The roles that the routes of an application declare."""

    def __init__(self) -> None:
        self._routes: list[APIRoute] = []

    def add_router(self, router: APIRouter) -> None:
        """Append the routes of `router`. As in the application, the first match applies."""
        self._routes += [route for route in router.routes if isinstance(route, APIRoute)]

    def get_required_role(self, method: str, path: str) -> Role:
        """Return the minimum role for a request. Without a declaration, that is `Role.ADMIN`."""
        if path == OPENAPI_PATH:
            return Role.VIEWER
        method = "GET" if method == "HEAD" else method
        for route in self._routes:
            if method in (route.methods or ()) and route.path_regex.match(path):
                return _get_declared_role(route) or Role.ADMIN
        return Role.ADMIN

    def list_declared_roles(self) -> dict[str | None, Role]:
        """Return the role of each route that declares one, by operation id."""
        roles = {route.operation_id: _get_declared_role(route) for route in self._routes}
        return {operation_id: role for operation_id, role in roles.items() if role}


def _get_declared_role(route: APIRoute) -> Role | None:
    return getattr(route.endpoint, _ROLE_ATTRIBUTE, None)
