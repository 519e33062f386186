"""Bytes of a real drive's video, written as a car writes it, against a JPEG file for each frame."""

import math
import time

from tests.benchmarks import Result
from tests.support.data import DATA

LEAST_PSNR_DB = 35


def video_size(scratch):
    """PSNR is of R, G and B together, from the squared error of all frames pooled, against the decoded source.

    That is stricter than the PSNR of luma alone, and than the mean of each frame's.
    """
    import av
    import cv2
    from av.video.reformatter import VideoReformatter

    from vehiclelogger.runs.header import RunHeader
    from vehiclelogger.runs.manifest import Manifest
    from vehiclelogger.runs.messages import Picture
    from vehiclelogger.runs.reader import Run
    from vehiclelogger.runs.timing import Timing
    from vehiclelogger.runs.video import to_rgb
    from vehiclelogger.runs.writer import RunWriter
    from vehiclelogger.units import NS_PER_S

    def frames():
        for part in ("train", "validation"):
            with av.open(DATA / "road-drive" / part / "front.mp4") as container:
                container.streams.video[0].thread_count = 1
                yield from container.decode(video=0)

    cpu_s = 0.0
    with RunWriter(scratch / "run", RunHeader(manifest=Manifest(), timing=Timing(origin_ns=0)), live=True) as writer:
        for index, frame in enumerate(frames()):
            time_ns, start_s = index * NS_PER_S // 20, time.process_time()
            writer.write(Picture("front", "camera", time_ns, time_ns, frame))
            cpu_s += time.process_time() - start_s

    our_errors, jpeg_errors, jpeg_bytes = [], [], 0
    for_source, for_stored = VideoReformatter(), VideoReformatter()
    for frame, picture in zip(frames(), Run.open(scratch / "run").pictures(), strict=True):
        source = to_rgb(frame, for_source)
        our_errors.append(cv2.norm(source, to_rgb(picture.frame, for_stored), cv2.NORM_L2SQR) / source.size)
        bgr = cv2.cvtColor(source, cv2.COLOR_RGB2BGR)
        jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 75])[1]
        jpeg_errors.append(cv2.norm(bgr, cv2.imdecode(jpeg, cv2.IMREAD_COLOR), cv2.NORM_L2SQR) / source.size)
        jpeg_bytes += len(jpeg)

    count = len(our_errors)
    assert _psnr_db(our_errors) >= LEAST_PSNR_DB, f"the video has only {_psnr_db(our_errors):.1f} dB"
    our_bytes = sum(path.stat().st_size for path in (scratch / "run").rglob("*") if path.is_file())
    details = {
        "frames": count,
        "psnr_db": _psnr_db(our_errors),
        "worst_frame_psnr_db": _psnr_db([max(our_errors)]),
        "baseline_psnr_db": _psnr_db(jpeg_errors),
        "frames_per_cpu_second": round(count / cpu_s),
    }
    return Result(
        our_bytes / count, jpeg_bytes / count, "bytes/frame", higher_is_better=False, target=3, details=details
    )


def _psnr_db(squared_errors):
    return round(10 * math.log10(255**2 * len(squared_errors) / sum(squared_errors)), 2)


BENCHMARKS = {"video-size": video_size}
