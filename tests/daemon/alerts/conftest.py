from tests.daemon.receivers import webhook  # noqa: F401 (a fixture)
from tests.sinks.notification_servers import ntfy  # noqa: F401 (a fixture)
