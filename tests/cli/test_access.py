"""The commands `tokens` and `audit`."""

from tests.cli.invocation import invoke_command, invoke_json


def test_tokens_are_created_listed_revoked_and_audited(recognizer):
    (created,) = invoke_json("tokens", "create", "desk", "--role", "operator")
    verify_token, token = recognizer.services.tokens.verify_token, created.pop("token")
    assert verify_token(token)[1].role == "operator"
    assert verify_token(token[:-64] + "0" * 64) is None
    assert invoke_json("--data", recognizer.services.store.directory, "tokens", "list") == [created]
    invoke_command("tokens", "create", "Desk", exit_code=2)
    invoke_command("tokens", "create", "other", "--role", "owner", exit_code=2)
    assert invoke_json("tokens", "revoke", "desk") == [{"revoked": "desk"}]
    invoke_command("tokens", "revoke", "desk", exit_code=2)
    assert verify_token(token) is None

    entries = invoke_json("audit", "--actor", "command", "--since", "1h")
    assert [(entry["action"], entry["token_name"], entry["details"]) for entry in entries] == [
        ("revoke_token", "desk", {}),
        ("create_token", "desk", {"role": "operator"}),
    ]
    assert invoke_json("audit", "--limit", 1) == entries[:1]
    assert "role=operator" in invoke_command("audit", "--action", "create_token").stdout
