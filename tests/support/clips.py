"""Video as cameras make it. Each frame shows its own number."""

from fractions import Fraction

import av
import numpy as np

from vehiclelogger.runs.video import from_rgb, to_rgb

FITTING = "keyint=20:scenecut=0:bframes=0"
RARE_KEYFRAMES = "keyint=100:scenecut=0:bframes=0"
B_FRAMES = "keyint=20:scenecut=0:bframes=2:b-adapt=0"


def numbered_frame(number):
    pixels = np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)
    pixels[:16] = np.repeat([255 * (number >> bit & 1) for bit in range(8)], 8)[:, None]
    return from_rgb(pixels)


def number_of(frame):
    return sum(int(level > 128) << bit for bit, level in enumerate(to_rgb(frame)[8, 4::8, 1]))


def write_clip(path, count, *, codec="libx264", x264=FITTING, fps=20, pixel_format="yuv420p"):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, fps, options={"x264-params": x264} if codec == "libx264" else {})
        stream.width, stream.height, stream.pix_fmt = 64, 48, pixel_format
        for number in range(count):
            container.mux(stream.encode(numbered_frame(number)))
        container.mux(stream.encode(None))
    return path


def h264_pictures(count, x264=FITTING):
    """(number, Annex B) in the order of sending."""
    codec = av.CodecContext.create("libx264", "w")
    codec.width, codec.height, codec.pix_fmt, codec.time_base = 64, 48, "yuv420p", Fraction(1, 20)
    codec.framerate, codec.options = 20, {"x264-params": x264}
    frames = [*map(numbered_frame, range(count)), None]
    return [(packet.pts, bytes(packet)) for frame in frames for packet in codec.encode(frame)]
