"""Generators of small synthetic images and videos."""

import os
import struct
from fractions import Fraction
from io import BytesIO

import av
import numpy as np
from PIL import Image


def create_gradient_image(width=96, height=64):
    """Return a BGR image that changes under every rotation, reflection and channel swap."""
    x, y = np.meshgrid(np.linspace(0, 1, width), np.linspace(0, 1, height))
    return (np.dstack([x, y, (1 - x) * (1 - y)]) * 200 + 25).astype(np.uint8)


def create_noisy_frames(frame_count, width=96, height=64):
    """Return copies of the gradient image with independent sensor noise."""
    noise = np.random.default_rng(0).integers(-6, 7, (frame_count, height, width, 1))
    return list((create_gradient_image(width, height) + noise).astype(np.uint8))


def compute_mean_error(actual, expected):
    """Return the mean absolute difference of two images of equal shape."""
    assert actual.shape == expected.shape
    return np.abs(actual.astype(int) - expected).mean()


def convert_to_pillow(bgr_image):
    return Image.fromarray(bgr_image[..., ::-1])


def encode_image(pillow_image, photo_format, **options):
    file = BytesIO()
    pillow_image.save(file, photo_format, **options)
    return file.getvalue()


def create_exif(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def encode_heic(directory, image, quarter_turns, exif=None):
    """Wrap one HEVC frame in a minimal HEIF container, because pi-heif has no encoder."""

    def pack_box(box_type, *parts):
        return struct.pack(">I4s", 8 + sum(map(len, parts)), box_type) + b"".join(parts)

    with av.open(write_video(directory / "still.mp4", [image], "libx265")) as clip:
        config, data = clip.streams.video[0].codec_context.extradata, bytes(next(clip.demux()))
    size_box = pack_box(b"ispe", struct.pack(">3I", 0, image.shape[1], image.shape[0]))
    rotation_box = pack_box(b"irot", bytes([quarter_turns]))
    properties = pack_box(b"ipco", pack_box(b"hvcC", config), size_box, rotation_box)
    associations = pack_box(b"ipma", struct.pack(">2IH4B", 0, 1, 1, 3, 129, 2, 131))
    header = pack_box(b"ftyp", b"heic", bytes(4), b"mif1heic")

    items = [(b"hvc1", data)] + ([(b"Exif", struct.pack(">I", 6) + exif)] if exif else [])

    def pack_meta_box(data_offset):
        locations, entries = [], []
        for item_id, (item_type, content) in enumerate(items, 1):
            locations.append(struct.pack(">3H2I", item_id, 0, 1, data_offset, len(content)))
            entries.append(pack_box(b"infe", struct.pack(">B3x2H5s", 2, item_id, 0, item_type)))
            data_offset += len(content)
        exif_reference = pack_box(b"iref", bytes(4), pack_box(b"cdsc", struct.pack(">3H", 2, 1, 1)))
        return pack_box(
            b"meta",
            bytes(4),
            pack_box(b"hdlr", bytes(8), b"pict", bytes(13)),
            pack_box(b"pitm", struct.pack(">IH", 0, 1)),
            pack_box(b"iloc", struct.pack(">I2H", 0, 0x4400, len(items)), *locations),
            pack_box(b"iinf", struct.pack(">IH", 0, len(items)), *entries),
            exif_reference if exif else b"",
            pack_box(b"iprp", properties, associations),
        )

    media_box = pack_box(b"mdat", *(content for _, content in items))
    return header + pack_meta_box(len(header + pack_meta_box(0)) + 8) + media_box


def write_video(
    path,
    images,
    codec="libx264",
    pixel_format="yuv420p",
    timestamps_ms=None,
    audio_duration_s=0,
    audio_codec="aac",
    configure_stream=None,
    fps=25,
    **muxer_options,
):
    """Write `images` at `timestamps_ms`, or at `fps`. The audio stream, if any, comes first."""
    with av.open(f"file:{path}", "w", container_options=muxer_options) as output:
        audio = output.add_stream(audio_codec, 8000, layout="mono") if audio_duration_s else None
        encoder_options = {"x265-params": "log-level=none"} if codec == "libx265" else {}
        stream = output.add_stream(codec, fps, options=encoder_options)
        encoder = stream.codec_context
        encoder.height, encoder.width = images[0].shape[:2]
        encoder.pix_fmt = pixel_format
        if timestamps_ms:
            encoder.time_base = Fraction(1, 1000)
        if configure_stream:
            configure_stream(stream)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="bgr24")
            frame.pts = timestamps_ms[index] if timestamps_ms else 1000 * index // fps
            frame.time_base = Fraction(1, 1000)
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
        if audio:
            for second in range(audio_duration_s):
                silence = np.zeros((1, 8000), np.float32)
                frame = av.AudioFrame.from_ndarray(silence, format="fltp", layout="mono")
                frame.sample_rate, frame.pts = 8000, 8000 * second
                output.mux(audio.encode(frame))
            output.mux(audio.encode(None))
    return path


def write_file(path, data=b"x", mtime_s=None):
    """Write `data` to `path`, creating the parent directories, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    if mtime_s is not None:
        os.utime(path, (mtime_s, mtime_s))
    return path
