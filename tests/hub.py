"""A server on 127.0.0.1 that serves files as the Hugging Face hub does."""

from contextlib import contextmanager
from dataclasses import replace
from hashlib import sha256
from threading import Event

from stream_pca.vision.model_files import SFACE, YUNET, ModelFileCache
from tests.onnx_graphs import write_tiny_detector, write_tiny_embedder
from tests.servers import run_http_server

TRICKLE_INTERVAL_S = 0.02


class LocalHub:
    """`/REPOSITORY/resolve/main/NAME` redirects to the content, as for a large file on the hub.

    Attributes
    ----------
    fault : str or None
        "refusal", "no_response", "slow_headers", "stall", "slow_body" or "disconnect".
    """

    def __init__(self, weights_directory):
        self.directory, self.cache = weights_directory, ModelFileCache(weights_directory)
        self.requests, self.fault, self.url = [], None, None
        self._contents, self._stop_event = {}, Event()

    def serve_file(self, model_file, content):
        """Return `model_file` with the hash of `content`."""
        self._contents[f"/{model_file.repository}/resolve/main/{model_file.name}"] = content
        return replace(model_file, sha256=sha256(content).hexdigest())

    def serve_tiny_networks(self, directory):
        """Serve working networks under the default names, and return a cache that accepts them."""
        detector = self.serve_file(YUNET, write_tiny_detector(directory).read_bytes())
        embedder = self.serve_file(SFACE, write_tiny_embedder(directory).read_bytes())
        return ModelFileCache(self.directory, detector, embedder)

    @contextmanager
    def run_server(self):
        with run_http_server(self._handle_request) as url:
            self.url = url.rstrip("/")
            try:
                yield self
            finally:
                self._stop_event.set()

    def _handle_request(self, request):
        self.requests.append(request)
        if self.fault == "no_response":
            self._stop_event.wait()
        elif self.fault == "slow_headers":
            request.wfile.write(b"HTTP/1.1 200 OK\r\nX-Padding: ")
            self._trickle_bytes(request)
        elif self.fault == "refusal":
            request.reply(403, {"Content-Length": "0"})
        elif request.path in self._contents:
            request.reply(302, {"Location": f"/cdn{request.path}", "Content-Length": "0"})
        else:
            self._send_content(request, self._contents[request.path.removeprefix("/cdn")])

    def _send_content(self, request, content):
        size = 10**7 if self.fault else len(content)
        request.reply(200, {"Content-Length": str(size)})
        request.wfile.write(content)
        if self.fault == "stall":
            self._stop_event.wait()
        elif self.fault == "slow_body":
            self._trickle_bytes(request)

    def _trickle_bytes(self, request):
        while not self._stop_event.wait(TRICKLE_INTERVAL_S):
            request.wfile.write(b"x")


def set_hub_endpoint(url, monkeypatch):
    """Enable the hub at `url` for subprocesses, and for the client that this process imported."""
    from huggingface_hub import constants  # only after `pytest_configure` has set HF_HUB_OFFLINE

    monkeypatch.setenv("HF_ENDPOINT", url)
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "ENDPOINT", url)
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
