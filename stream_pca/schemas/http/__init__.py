"""The schemas that only the HTTP API uses."""
