"""Replaces the example addresses in the manual with those of servers on 127.0.0.1."""

import re
from contextlib import ExitStack
from functools import cached_property
from urllib.parse import quote

from stream_pca.synthetic import render_portrait
from stream_pca.vision.jpeg import encode_jpeg
from tests.frigate.stand_in import FrigateStandIn
from tests.postgres import PASSWORD, PostgresServer
from tests.scenes import ANA, render_frames
from tests.servers import HOST, Broker, RtspServer, run_http_server

URL_AUTHORITY = re.compile(r"\w+://(?:[^/@\s]*@)?([^/:?\s'\"]*)")


class LocalServers(ExitStack):
    """Starts each server when an example first needs it, and stops all of them on exit."""

    def __init__(self, directory):
        super().__init__()
        self._directory = directory

    def substitute_addresses(self, text, port):
        """Return `text` with local addresses, and `port` in place of 8470.

        Raises `AssertionError` if a URL with another host remains, so that it is never contacted.
        """
        replacement_by_pattern = {
            r"\b8470\b": lambda _: str(port),
            r"rtsp://\S*(192\.0\.2\.7/live|10\.0\.1\.20/stream)": lambda _: self._camera_url,
            r"http://192\.0\.2\.5:5000": lambda _: self._frigate_url,
            r"https://hooks\.example\.org": lambda _: self._http_url,
            r"http://192\.0\.2\.8": lambda _: self._http_url,
            r"ntfys://(\S+)": lambda match: f"ntfy{self._http_url[4:]}/{match[1]}?mode=private",
            r"mqtt://\S+": lambda _: self._broker.url,
            r"-h broker\.local": lambda _: f"-h {HOST} -p {self._broker.port}",
            r"postgresql://\S+": lambda _: self._create_database_url(),
            r"tcp://10\.0\.1\.5:8786": lambda _: self._scheduler_address,
        }
        for pattern, replace in replacement_by_pattern.items():
            text = re.sub(pattern, replace, text)
        assert set(URL_AUTHORITY.findall(text)) <= {HOST}, f"no local server for a URL in: {text}"
        return text

    def _create_database_url(self):
        url = self.enter_context(PostgresServer()).new_database()
        return url.replace(PASSWORD, quote(PASSWORD, safe=""))

    @cached_property
    def _camera_url(self):
        server = self.enter_context(RtspServer(self._directory / "mediamtx"))
        server.publish("live", list(render_frames((0.4, ANA))))
        return server.get_url("live")

    @cached_property
    def _broker(self):
        return self.enter_context(Broker(self._directory / "mosquitto"))

    @cached_property
    def _frigate_url(self):
        return self.enter_context(run_http_server(FrigateStandIn().handle_request))

    @cached_property
    def _http_url(self):
        """A snapshot camera, a webhook and an ntfy server."""
        jpeg = encode_jpeg(render_portrait(ANA))

        def handle_request(request):
            body = jpeg if request.command == "GET" else b""
            request.reply(200, {"Content-Length": str(len(body))})
            request.wfile.write(body)

        return self.enter_context(run_http_server(handle_request))

    @cached_property
    def _scheduler_address(self):
        from tests.cluster.conftest import start_local_cluster

        cluster = start_local_cluster(1, processes=False, protocol="tcp://")
        return self.enter_context(cluster).scheduler_address
