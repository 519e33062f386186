"""The pictures of one camera that wait for someone who may be slower than it."""

from collections import deque

from vehiclelogger.runs.h264 import is_keyframe
from vehiclelogger.runs.messages import EncodedPicture, Picture

_MAX_WAITING = 120


class PictureBacklog:
    """Whoever falls behind skips to the newest picture that stands alone. One thread offers, and one takes."""

    def __init__(self) -> None:
        self._waiting: deque[Picture | EncodedPicture] = deque()
        self._is_unbroken = False

    def __len__(self) -> int:
        return len(self._waiting)

    def offer(self, picture: Picture | EncodedPicture) -> None:
        if isinstance(picture, Picture) or is_keyframe(picture.data):
            self._waiting, self._is_unbroken = deque([picture]), True
        elif self._is_unbroken and len(self._waiting) < _MAX_WAITING:
            self._waiting.append(picture)
        else:
            self._is_unbroken = False

    def take(self, most: int = _MAX_WAITING) -> list[Picture | EncodedPicture]:
        """In order: H.264 must all be decoded, though only the last picture is wanted."""
        waiting = self._waiting
        return [waiting.popleft() for _ in range(min(len(waiting), most))]
