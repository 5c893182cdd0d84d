"""The HTTP API and the web page."""

from stream_pca.web.server import ServerInfo, serve

__all__ = ["ServerInfo", "serve"]
