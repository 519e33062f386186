"""Opens a camera with FFmpeg, and reads its packets."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import av
from av.container import InputContainer

from vehiclelogger.errors import FleetloopError
from vehiclelogger.profile import CameraSection

TIMEOUT_S = 5.0

Kind = Literal["v4l2", "network", "file"]

# Best first. Over USB 2, raw pictures of a useful size come only a few times a second.
_V4L2_FORMATS: tuple[dict[str, str], ...] = ({"input_format": "h264"}, {"input_format": "mjpeg"}, {})
# What FFmpeg reads to learn about a stream arrives late, all at once.
_QUICK_START = {"fpsprobesize": "0", "analyzeduration": "500000"}
_RTSP = {"rtsp_transport": "tcp", "allowed_media_types": "video"}
_CURES = {
    errno.EACCES: "Add the logger's user to the group `video`.",
    errno.EBUSY: "Stop the other program that uses it.",
}


def kind_of(device: str) -> Kind:
    if "://" in device:
        return "network"
    return "v4l2" if device.startswith("/dev/") and not Path(device).is_file() else "file"


def open_device(section: CameraSection) -> InputContainer:
    kind = kind_of(section.device)
    with _plain_errors():
        if kind == "v4l2":
            return _open_v4l2(section)
        options = _QUICK_START | _RTSP if kind == "network" else {}
        address = section.device if kind == "network" else f"file:{section.device}"
        return av.open(address, options=options | section.options, timeout=TIMEOUT_S, metadata_errors="replace")


def packets_of(container: InputContainer) -> Iterator["av.Packet[av.VideoStream]"]:
    with _plain_errors():
        # An empty packet, such as a driver gives for a spoilt picture, would tell a decoder that the video has ended.
        yield from (packet for packet in container.demux(container.streams.video[0]) if packet.size)


def _open_v4l2(section: CameraSection) -> InputContainer:
    options = _QUICK_START | {"framerate": f"{section.fps:g}"}
    if section.width and section.height:
        options["video_size"] = f"{section.width}x{section.height}"
    *preferred, last = ({},) if "input_format" in section.options else _V4L2_FORMATS
    for choice in preferred:
        try:
            return av.open(section.device, format="v4l2", options=options | choice | section.options, timeout=TIMEOUT_S)
        except av.FFmpegError as error:
            if error.errno != errno.EINVAL:
                raise
    return av.open(section.device, format="v4l2", options=options | last | section.options, timeout=TIMEOUT_S)


@contextmanager
def _plain_errors() -> Iterator[None]:
    """FFmpeg's errors quote the address, and cameras take their password in its path and query as well as before @."""
    try:
        yield
    except av.ExitError:
        raise FleetloopError(f"The camera sent nothing for {TIMEOUT_S:g} s. Check its power and its cable.") from None
    except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
        raise FleetloopError("The camera refused the user or password. Correct its `device` in the profile.") from None
    except av.FFmpegError as error:
        cure = _CURES.get(error.errno or 0, "Check its cable, and its `device` in the profile.")
        raise FleetloopError(f"The camera cannot be read ({error.strerror}). {cure}") from None
