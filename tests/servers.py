"""Real servers on free ports of 127.0.0.1.

Import the fixtures that a test module needs, or name this module in `pytest_plugins`:

    def test_door(rtsp_server, broker):
        rtsp_server.publish("door", frames)      # BGR arrays, looped until the test ends
        camera = Camera(rtsp_server.get_url("door"))
        subscriber = broker.subscribe("#")       # subscriber.get_payloads(topic)
"""

import getpass
import inspect
import itertools
import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import threading
import time
from base64 import b64encode
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from uuid import uuid4

import av
import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

HOST = "127.0.0.1"


def wait_until(condition, timeout_s=20, description=None):
    """Poll `condition()` and return its first truthy value.

    After `timeout_s`, raise `AssertionError` with `description` (by default, the source code of
    `condition`) and the last value. The default timeout allows for a loaded machine.
    """
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() >= deadline_s:
            raise AssertionError(
                f"condition not met within timeout_s={timeout_s:g}: "
                f"{description or _describe_callable(condition)}\nlast value: {value!r}"
            )
        time.sleep(0.01)
    return value


def _describe_callable(function):
    if inspect.isfunction(function):
        with suppress(OSError):  # The source file is unavailable.
            return inspect.getsource(function).strip()
    return repr(function)


def find_free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def require_program(name):
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def create_certificate(directory):
    """Create a self-signed certificate for 127.0.0.1. Return its path and that of its key."""
    certificate, key = directory / "certificate.pem", directory / "key.pem"
    command = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
    options = ["-addext", f"subjectAltName=IP:{HOST}", "-out", certificate, "-keyout", key]
    subprocess.run(
        [require_program("openssl"), *command.split(), *options], check=True, capture_output=True
    )
    return certificate, key


class Server:
    """A process that can be killed, suspended and restarted on the same port."""

    def __init__(self, directory):
        directory.mkdir(exist_ok=True)
        self.directory, self.port = directory, find_free_port()
        self.command = []
        self._clients = ExitStack()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self._clients.close()

    def start(self):
        log_path = self.directory / "log"
        with log_path.open("a") as file:
            self._process = subprocess.Popen(
                self.command, cwd=self.directory, stdout=file, stderr=file
            )

        def is_listening():
            assert self._process.poll() is None, log_path.read_text()
            with socket.socket() as probe:
                return probe.connect_ex((HOST, self.port)) == 0

        wait_until(is_listening)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def suspend(self):
        """Stop the process with SIGSTOP: connections stay open and receive no response."""
        self._process.send_signal(signal.SIGSTOP)

    def resume(self):
        self._process.send_signal(signal.SIGCONT)


class RtspServer(Server):
    """mediamtx. With `login=(user, password)`, readers need Basic or `digest` authentication."""

    def __init__(self, directory, login=None, digest=False, transport="tcp"):
        super().__init__(directory)
        self._transport = transport
        user, password = login or ("any", "")
        stored_password = password if digest else _hash_password(password)
        config = {
            **dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False),
            "rtspAddress": f"{HOST}:{self.port}",
            "rtspTransports": [transport],
            "rtpAddress": f"{HOST}:{self.port & ~1}",  # An even UDP port, and the next one.
            "rtcpAddress": f"{HOST}:{self.port | 1}",
            "rtspAuthMethods": ["digest" if digest else "basic"],
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": user, "pass": stored_password, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
        (directory / "mediamtx.yml").write_text(json.dumps(config))
        self.command = [require_program("mediamtx"), "mediamtx.yml"]

    def get_url(self, path):
        return f"rtsp://{HOST}:{self.port}/{path}"

    def publish(self, path, frames, fps=15):
        """Loop BGR frames of one even size as H.264, also after a restart of the server."""
        publisher = Publisher(self.get_url(path), frames, fps, self._transport)
        self._clients.callback(publisher.stop)
        wait_until(publisher.started.is_set)
        return publisher


def _hash_password(password):
    """mediamtx allows only some characters in a plain password."""
    return password and "sha256:" + b64encode(sha256(password.encode()).digest()).decode()


class Publisher:
    """Encodes `frames` once and loops the packets, so that a camera costs little CPU time."""

    def __init__(self, url, frames, fps, transport="tcp"):
        self.started = threading.Event()
        self._url, self._fps, self._transport = url, fps, transport
        self._clip = BytesIO()
        with av.open(self._clip, "w", format="mp4") as clip:
            options = {"preset": "ultrafast", "tune": "zerolatency", "g": str(max(1, fps // 2))}
            stream = clip.add_stream("libx264", fps, options=options)
            stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
            for image in frames:
                clip.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
            clip.mux(stream.encode(None))
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._publish_with_retries, daemon=True)
        self._thread.start()

    def stop(self):
        self._stopping.set()
        self._thread.join(5)

    def _publish_with_retries(self):
        while not self._stopping.wait(0.05):
            with suppress(av.FFmpegError):
                self._publish_packets()

    def _publish_packets(self):
        options = {"rtsp_transport": self._transport}
        with (
            av.open(BytesIO(self._clip.getvalue())) as clip,
            av.open(self._url, "w", format="rtsp", container_options=options) as output,
        ):
            stream = output.add_stream_from_template(clip.streams.video[0])
            packets = [
                (bytes(packet), packet.is_keyframe) for packet in clip.demux() if packet.size
            ]
            start_s = time.monotonic()
            for frame_index, (data, is_keyframe) in enumerate(itertools.cycle(packets)):
                if self._stopping.wait(start_s + frame_index / self._fps - time.monotonic()):
                    return
                packet = av.Packet(data)
                packet.stream, packet.is_keyframe = stream, is_keyframe
                packet.pts = packet.dts = frame_index
                packet.time_base = 1 / Fraction(self._fps)
                output.mux(packet)
                self.started.set()


class Broker(Server):
    """mosquitto, without persistence. `tls` is the result of `create_certificate`."""

    def __init__(self, directory, login=None, tls=None, acl=()):
        super().__init__(directory)
        self._login, self._tls = login, tls
        lines = [f"listener {self.port} {HOST}", f"user {getpass.getuser()}"]
        lines += ["set_tcp_nodelay true", f"allow_anonymous {'false' if login else 'true'}"]
        if login:
            password_file = directory / "passwords"
            subprocess.run(
                [require_program("mosquitto_passwd"), "-b", "-c", password_file, *login], check=True
            )
            lines.append(f"password_file {password_file}")
        if acl:
            (directory / "acl").write_text("\n".join(acl) + "\n")
            lines.append(f"acl_file {directory / 'acl'}")
        if tls:
            lines += [f"certfile {tls[0]}", f"keyfile {tls[1]}"]
        (directory / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        self.command = [require_program("mosquitto"), "-c", "mosquitto.conf"]
        self.url = f"{'mqtts' if tls else 'mqtt'}://{HOST}:{self.port}"

    def subscribe(self, topic="#"):
        subscriber = Subscriber(self.port, topic, self._login, self._tls)
        self._clients.callback(subscriber.close)
        return subscriber

    def read_retained(self):
        """Return the decoded retained payloads by topic."""
        subscriber = Subscriber(self.port, "#", self._login, self._tls)
        subscriber.close()
        return {each.topic: each.payload.decode() for each in subscriber.messages if each.retain}


class Subscriber:
    """An MQTT client that records the messages that it receives."""

    def __init__(self, port, topic, login, tls):
        self.messages = []
        self.client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        marker, ready = f"test/{uuid4().hex}", threading.Event()
        self.client.on_message = lambda _client, _data, message: self.messages.append(message)
        self.client.message_callback_add(marker, lambda *_: ready.set())
        if login:
            self.client.username_pw_set(*login)
        if tls:
            self.client.tls_set(str(tls[0]))
        self.client.connect(HOST, port)
        self.client.loop_start()
        self.client.subscribe([(topic, 0), (marker, 0)])
        self.client.publish(marker)  # The marker arrives after all retained messages.
        wait_until(ready.is_set)

    def get_payloads(self, topic):
        return [each.payload.decode() for each in list(self.messages) if each.topic == topic]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


@contextmanager
def run_http_server(handle_request, tls=None):
    """Yield the URL of a server that calls `handle_request(request)` on each GET and POST."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(OSError):
                handle_request(self)

        def do_POST(self):
            self.body = self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

        def reply(self, status, headers=()):
            self.send_response(status)
            for name, value in dict(headers).items():
                self.send_header(name, value)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://{HOST}:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def rtsp_server(tmp_path_factory):
    with RtspServer(tmp_path_factory.mktemp("mediamtx")) as server:
        yield server


@pytest.fixture
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("mosquitto")) as server:
        yield server
