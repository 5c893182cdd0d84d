"""Opening of camera streams, and translation of FFmpeg errors to user-facing messages."""

import errno
import re
import sys
from typing import TYPE_CHECKING

from stream_pca.errors import InputError
from stream_pca.settings.secrets import split_url
from stream_pca.settings.sources import RtspTransport
from stream_pca.sources.frames import DECODER_OPTIONS

if TYPE_CHECKING:
    import av
    from av.container import InputContainer

_NETWORK_PATTERN = re.compile(r"\s*(rtsps?|https?)://", re.IGNORECASE)
_WEBCAM_PATTERN = re.compile(r"[0-9]{1,3}|/dev/video.*|/dev/v4l/.+")
_TLS_SCHEMES = ("rtsps:", "https:")

_IMAGE_URL_PATTERN = re.compile(r"http.*\.(jpe?g|png)", re.IGNORECASE)
_IMAGE_FORMATS = ("jpeg_pipe", "png_pipe", "mjpeg")
_JPEG_START_OF_SCAN, _JPEG_END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"

_STREAM_FORMATS = "rtsp,mpjpeg,mpegts,flv,mov,matroska,hls,asf,h264,hevc"
_NETWORK_OPTIONS = {
    # By default FFmpeg probes a stream for 5 s before it returns the first frame.
    "analyzeduration": "500000",
    "fpsprobesize": "0",
    "format_whitelist": ",".join([_STREAM_FORMATS, *_IMAGE_FORMATS]),
}
_RTSP_OPTIONS = {
    "protocol_whitelist": "tcp,tls,udp,rtp",
    "allowed_media_types": "video",
    # The SDP names the codec. Probing needs several frames, which a slow camera sends too late.
    "probesize": "32",
    # The packets of a keyframe arrive in a burst, which overflows the default UDP buffer.
    "buffer_size": str(2**22),
}
_HTTP_OPTIONS = {
    "protocol_whitelist": "http,https,tcp,tls,rtp,crypto",
    "http_proxy": "",  # A proxy from the environment would receive the password and the frames.
}

TIMEOUT_MESSAGE = "it does not answer"


def is_camera(source: str) -> bool:
    """Return whether `source` is an RTSP or HTTP URL, or a webcam index or device path."""
    return bool(_NETWORK_PATTERN.match(source) or _WEBCAM_PATTERN.fullmatch(source))


def list_transports(url: str, rtsp_transport: RtspTransport) -> list[str]:
    """Return the values of `transport` to try in turn. Only an `rtsp` URL can use UDP.

    TCP is first, because packet loss corrupts the face images. `rtsps` never uses UDP, which
    would carry the frames outside the TLS connection.
    """
    if not url.startswith("rtsp:"):
        return ["tcp"]
    return ["tcp", "udp"] if rtsp_transport == "auto" else [rtsp_transport]


def open_camera_stream(
    url: str, timeout_s: float, verify_tls: bool, transport: str
) -> "InputContainer":
    """Open `url` with a read timeout of `timeout_s`. Raises `av.FFmpegError` on failure.

    The exception and the repr of the result contain the password. Show only the result of
    `describe_ffmpeg_error`. Raises `InputError` for a webcam on a system other than Linux.
    """
    import av

    timeout = (2 * timeout_s, timeout_s)  # Opening needs several round trips and a first frame.
    if _WEBCAM_PATTERN.fullmatch(url):
        if sys.platform != "linux":
            raise InputError("a webcam requires Video4Linux; use an RTSP or HTTP URL instead")
        device = f"/dev/video{url}" if url.isdigit() else url
        return av.open(device, format="v4l2", timeout=timeout)
    if url.startswith("rtsp"):
        options = _NETWORK_OPTIONS | _RTSP_OPTIONS | {"rtsp_transport": transport}
    else:
        options = _NETWORK_OPTIONS | _HTTP_OPTIONS
    if url.startswith(_TLS_SCHEMES):
        options["tls_verify"] = str(int(verify_tls))
    if _IMAGE_URL_PATTERN.fullmatch(url):
        # The extension would select FFmpeg's reader of numbered files. A fragment is not sent.
        url += "#"
    return av.open(url, options=DECODER_OPTIONS, container_options=options, timeout=timeout)


def is_snapshot(container: "InputContainer", packet_count: int) -> bool:
    """Return whether a response that ended after `packet_count` packets was one still image."""
    has_length = (container.size or 0) > 0
    return container.format.name in _IMAGE_FORMATS and (has_length or packet_count == 1)


def is_truncated_jpeg(container: "InputContainer", packet: "av.Packet[av.VideoStream]") -> bool:
    """Return whether `packet` is an incomplete snapshot, which the decoder would pad."""
    if container.format.name != "jpeg_pipe":
        return False
    data = bytes(packet)
    return data.rfind(_JPEG_END_OF_IMAGE) < data.rfind(_JPEG_START_OF_SCAN)


def depends_on_transport(error: "av.FFmpegError") -> bool:
    """Return whether another RTSP transport might avoid `error`."""
    import av

    is_refusal = isinstance(
        error, av.HTTPUnauthorizedError | av.HTTPForbiddenError | av.HTTPNotFoundError
    )
    unreachable = errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH
    return not is_refusal and error.errno not in unreachable


def describe_ffmpeg_error(error: "av.FFmpegError", url: str) -> str:
    """Return the text of `CameraHealth.error` for `error`. The text never contains `url`."""
    import av

    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        parts = split_url(url)
        if parts and not parts.userinfo and "=" not in parts.path_and_query:
            return "it requires a user name and password"
        hint = " (in a password that is typed into the URL itself, write each % as %25)"
        return "it refused the user name or password" + (hint if "%" in url else "")
    if isinstance(error, av.HTTPNotFoundError):
        return "it has no stream at that path"
    if isinstance(error, av.ExitError | TimeoutError):
        return TIMEOUT_MESSAGE
    if isinstance(error, av.InvalidDataError) or error.errno == errno.EINVAL:
        return "what it sends is not a video stream or a picture"
    if error.errno == errno.EPROTONOSUPPORT:
        return "it does not support the transport (see rtsp_transport)"
    if error.errno == errno.EIO:  # FFmpeg reports DNS and TLS handshake failures with this code.
        uses_tls = url.startswith(_TLS_SCHEMES)
        tls_hint = ", or its certificate is not trusted (see verify_tls)" if uses_tls else ""
        return f"its name is unknown or the connection broke{tls_hint}"
    return f"it cannot be reached: {error.strerror}"
