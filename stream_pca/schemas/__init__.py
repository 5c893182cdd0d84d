"""Pydantic models of the JSON that the command, the HTTP API and the sinks emit.

Field names are JSON keys, and are released. So are the OpenAPI schema names: those of `events`
are the class names, and `web.openapi.SCHEMA_NAMES` maps the others.
"""
