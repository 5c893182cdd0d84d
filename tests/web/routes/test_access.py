"""The audit log over HTTP."""

from tests.web.harness import create_headers


def test_audit_log_names_the_token_and_supports_filters_and_paging(server, enrolled_recognizer):
    headers = create_headers(enrolled_recognizer.create_token("desk", "operator").token)
    ana, ben = enrolled_recognizer.people()
    for name in "Ana", "Ben":
        body = {"name": name, "to": f"{name} Silva"}
        server.client.post("/api/people/rename", json=body, headers=headers).raise_for_status()
    server.post_json("/api/people/rename", name="Ana Silva", to="Ana").raise_for_status()

    first_page = server.get_json("/api/audit", action="rename", limit=2)
    second_page = server.get_json("/api/audit", action="rename", before_id=first_page[-1]["id"])
    assert [(entry["actor"], entry["person_id"]) for entry in first_page + second_page] == [
        ("token", ana.id),
        ("token:desk", ben.id),
        ("token:desk", ana.id),
    ]
    assert server.get_json("/api/audit", actor="token:desk", person_id=ana.id) == second_page
    assert server.get_json("/api/audit", since="2100-01-01") == []
    assert server.get_json("/api/audit", until="2100-01-01") == server.get_json("/api/audit")
