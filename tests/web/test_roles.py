"""The minimum role of each route."""

import re
from contextlib import closing
from http.client import HTTPConnection

import httpx
from fastapi import APIRouter

from stream_pca.records.access import Role
from stream_pca.web.roles import RolePolicy
from tests.servers import HOST
from tests.web.harness import TOKEN, run_web_server

ROLES = ["viewer", "operator", "admin"]

VIEWER_WRITE_PATTERN = r"/api/(session|identify|verify|(sightings/)?search)"
"""The routes that a viewer may call with another method than GET."""

OPERATOR_WRITE_PATTERN = r"/api/(people(/(preview|rename|merge))?|(faces|sightings|non-faces)/.*)"

ADMIN_PATTERN = r"/api/(tokens|audit|people/(erasure|export)|sources/.*)"
"""The routes that only an admin may call, even with GET."""


def get_expected_role(method, path):
    if re.fullmatch(ADMIN_PATTERN, path) or (method, path) == ("delete", "/api/people"):
        return "admin"
    if method == "get" or re.fullmatch(VIEWER_WRITE_PATTERN, path):
        return "viewer"
    return "operator" if re.fullmatch(OPERATOR_WRITE_PATTERN, path) else "admin"


def send_headers_only(server, method, path, credential):
    """Announce an oversized body and send none: 413 shows that the role check was passed."""
    headers = {"Authorization": f"Bearer {credential}", "Content-Length": 10**12}
    with closing(HTTPConnection(HOST, httpx.URL(server.info.url).port, timeout=20)) as connection:
        connection.request(method.upper(), re.sub("{.*?}", "1", path), headers=headers)
        return connection.getresponse().status


def test_every_operation_admits_exactly_its_role_and_the_higher_ones(recognizer):
    credentials = [("admin", TOKEN)]
    credentials += [(role, recognizer.create_token(role, role).token) for role in ROLES]
    with run_web_server(recognizer) as server:
        credentials.append(("viewer", server.sign_in(credentials[1][1])))
        paths = server.get_json("/openapi.json")["paths"]
        del paths["/healthz"]
        declared_roles = {
            (method, path): operation.get("x-required-role")
            for path, operations in paths.items()
            for method, operation in operations.items()
        }
        assert len(declared_roles) > 40
        assert declared_roles == {route: get_expected_role(*route) for route in declared_roles}
        for (method, path), required_role in declared_roles.items():
            for role, credential in credentials:
                expected = 413 if ROLES.index(role) >= ROLES.index(required_role) else 403
                status_code = send_headers_only(server, method, path, credential)
                assert status_code == expected, (role, method, path)


def test_route_without_a_declaration_is_for_admins():
    router, policy = APIRouter(), RolePolicy()
    router.add_api_route("/undeclared", lambda: None)
    policy.add_router(router)
    assert policy.get_required_role("GET", "/undeclared") == Role.ADMIN
    assert policy.get_required_role("GET", "/unknown") == Role.ADMIN
