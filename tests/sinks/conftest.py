from tests.sinks.notification_servers import ntfy  # noqa: F401 (a fixture)
