import csv
from datetime import datetime
from io import StringIO

from tests.cli.invocation import invoke_command, invoke_json
from tests.scenes import ANA, render_portraits, render_scene
from tests.time_zones import berlin_time_zone  # noqa: F401 (a fixture)
from tests.web.harness import run_web_server


def test_command_and_api_give_the_same_reports(recognizer, berlin_time_zone):  # noqa: F811
    recognizer.enroll("=Ana", *render_portraits(ANA))
    for shot, start in enumerate(["2025-11-03T17:00", "2025-11-04T00:30", "2025-11-03T08:00"]):
        list(recognizer.watch(render_scene(ANA, shot=shot), start=datetime.fromisoformat(start)))
    expected = {
        "date": "2025-11-03",
        "name": "=Ana",
        "first_seen": "2025-11-03T08:00:00.000+01:00",
        "last_seen": "2025-11-03T17:00:00.000+01:00",
        "visit_count": 2,
    }
    query = {"since": "2025-11-03", "until": "2025-11-04"}
    flags = [f"--{key}={value}" for key, value in query.items()]
    assert invoke_json("attendance", *flags) == [expected]
    table_row = invoke_command("attendance", *flags).stdout.splitlines()[1]
    assert table_row.split() == ["2025-11-03", "=Ana", "08:00:00", "17:00:00", "2"]
    with run_web_server(recognizer) as server:
        assert server.get_json("/api/attendance", **query) == [expected]
        (row,) = server.get_json("/api/attendance", time_zone="America/New_York", **query)
        assert (row["last_seen"], row["visit_count"]) == ("2025-11-03T18:30:00.000-05:00", 3)
        assert len(server.get_json("/api/sightings", **query)) == 2
        for command, row_count in ("attendance", 1), ("sightings", 2):
            path = f"/api/{command}.csv"
            response = server.client.get(path, params=query)
            assert response.headers["content-type"].startswith("text/csv")
            assert response.text == invoke_command(command, "--csv", *flags).stdout
            names = [row["name"] for row in csv.DictReader(StringIO(response.text))]
            assert names == ["'=Ana"] * row_count
            assert server.client.get(path, params={"name": "Cy"}).status_code == 404
            for params in {"time_zone": "Mars"}, {"since": "2025"}, {"since": "0001-01-01"}:
                assert server.client.get(path, params=params).status_code in (400, 422)
