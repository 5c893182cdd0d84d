"""The token and session keys."""

import stat

import pytest

from stream_pca import web
from stream_pca.errors import UsageError
from stream_pca.records.access import Role
from stream_pca.web.auth import SESSION_LIFETIME_S, Authenticator, Caller
from tests.web.harness import TOKEN, get_status_code


def test_session_key_survives_a_restart_but_not_expiry_or_a_token_change(server, clock):
    key = server.post_json("/api/session").json()["key"]
    expires_at, signature = key.split(".", 1)
    headers = {"Authorization": f"Bearer {key}"}
    assert server.anonymous_client.post("/api/session", headers=headers).status_code == 401
    assert get_status_code(server.info.url, f"{int(expires_at) + 1}.{signature}") == 401
    with (
        web.serve(server.daemon, "0", TOKEN) as same_token,
        web.serve(server.daemon, "0", "new") as new_token,
    ):
        assert get_status_code(same_token.url, key) == 200
        assert get_status_code(new_token.url, key) == 401
        clock.now += SESSION_LIFETIME_S + 1
        assert get_status_code(same_token.url, key) == 401


@pytest.mark.parametrize(("clock_offset_s", "expected"), [(0, True), (60, True), (3e7, False)])
def test_key_issued_under_a_clock_in_the_future_is_rejected(
    daemon, clock, clock_offset_s, expected
):
    authenticator = Authenticator(
        TOKEN, lambda: clock.now + clock_offset_s, daemon.recognizer.services.tokens
    )
    key, _ = authenticator.create_session(Caller(Role.ADMIN, "0", token_name=None))
    with web.serve(daemon, "0", TOKEN) as info:
        assert (get_status_code(info.url, key) == 200) is expected


def test_token_file_is_created_once_with_private_permissions(daemon, monkeypatch):
    path = daemon.recognizer.services.store.directory / "token"
    monkeypatch.setenv("STREAM_PCA_TOKEN", " ")  # a blank value counts as unset
    with web.serve(daemon, ":0") as first:
        token = path.read_text().strip()
        assert first.url.startswith("http://127.0.0.1:")
        assert len(token) > 40 and stat.S_IMODE(path.stat().st_mode) == 0o600
        assert str(path) in first.greeting and token not in repr(first)
        assert first.sign_in_url == f"{first.url}/#token={token}"
    with web.serve(daemon, first.url.removeprefix("http://")) as second:
        assert get_status_code(second.url, token) == 200
    monkeypatch.setenv("STREAM_PCA_TOKEN", "override")
    with web.serve(daemon, "localhost:0") as third:
        assert get_status_code(third.url, "override") == 200
        assert get_status_code(third.url, token) == 401


@pytest.mark.parametrize("token", ["", "séance", "two\nlines"])
def test_token_that_is_not_a_valid_header_value_is_rejected(daemon, token):
    with pytest.raises(UsageError), web.serve(daemon, "0", token):
        pass
