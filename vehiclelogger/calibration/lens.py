"""A camera's intrinsics, from views of a checkerboard."""

import math
import re
from dataclasses import dataclass

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from vehiclelogger.calibration.tracking import Grey, to_grey
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.calibration import Intrinsics

Corners = NDArray[np.float32]

_WIDEST_PX = 1280
_FEWEST_VIEWS, _MOST_VIEWS = 10, 60
# As shares of the picture's size.
_LEAST_MOVE, _OUTER_BAND, _WORST_MISS = 0.03, 0.2, 0.001
_LEAST_TILT_RAD = math.radians(20)
_WORST_FOCAL_ERROR = 0.01
_WORST_CENTRE_ERROR_RAD = math.radians(0.25)
_TILT = "Tilt the board by about 30 degrees to the left and right, and up and down."
_PARTS = ("top left", "top", "top right", "left", "middle", "right", "bottom left", "bottom", "bottom right")


@dataclass(frozen=True)
class Board:
    """Counted in inner corners, where four squares meet."""

    columns: int
    rows: int

    @classmethod
    def parse(cls, text: str) -> "Board":
        match = re.fullmatch(r"\s*(\d{1,2})\s*[x\N{MULTIPLICATION SIGN}*,]\s*(\d{1,2})\s*", text.lower())
        if not match or min(map(int, match.groups())) < 3:
            raise FleetloopError(f"{text} is not a board. Give its inner corners, 3 to 99 each way, such as 9x6.")
        return cls(int(match[1]), int(match[2]))

    def points(self) -> Corners:
        rows, columns = np.indices((self.rows, self.columns)).reshape(2, -1)
        return np.stack([columns, rows, np.zeros_like(rows)], axis=1).astype(np.float32)


@dataclass(frozen=True)
class LensResult:
    intrinsics: Intrinsics
    views: int
    miss_px: float
    """The root mean square distance from each corner to where the intrinsics put it."""


class Views:
    """Collects the different views of a board that some pictures hold."""

    def __init__(self, board: Board) -> None:
        self.corners: list[Corners] = []
        self._board = board
        self._size: tuple[int, int] | None = None
        self._reformatter = VideoReformatter()

    def add(self, frame: av.VideoFrame) -> bool:
        """Say whether the picture showed the board in a new place."""
        grey = to_grey(frame, self._reformatter, _WIDEST_PX)
        is_found, found = cv2.findChessboardCornersSB(grey, (self._board.columns, self._board.rows))
        if not is_found:
            return False
        size = frame.width, frame.height
        if size != (self._size or size):
            raise FleetloopError("The pictures of the board differ in size. Use those of one camera at one setting.")
        sharp = self._sharpened(np.asarray(found, np.float32), grey)
        corners = ((sharp + 0.5) * (np.array(size) / grey.shape[::-1]) - 0.5).astype(np.float32)
        # A board turned half round looks the same, and its corners may come in either order.
        moves = (np.abs(corners - seen).max() for view in self.corners for seen in (view, view[::-1]))
        if min(moves, default=math.inf) < _LEAST_MOVE * frame.width:
            return False
        self._size = size
        self.corners.append(corners)
        return True

    def solve(self) -> LensResult:
        """Raises with advice on what to show next, if the views do not pin the lens down."""
        width, height = self._checked_size()
        views = self.corners[:: math.ceil(len(self.corners) / _MOST_VIEWS)]
        fit = self._fit(views, (width, height))
        # A view that was blurred or bent by movement misses by far more than the rest.
        sound = [view for view, miss in zip(views, fit.misses_px, strict=True) if miss <= 3 * np.median(fit.misses_px)]
        if len(sound) < len(views):
            fit = self._fit(sound, (width, height))
        _check_coverage(sound, width, height)
        _check_fit(fit)
        return LensResult(fit.intrinsics, len(sound), fit.miss_px)

    def _sharpened(self, corners: Corners, grey: Grey) -> Corners:
        """The detector's own places are biased on a tilted board. The window must not reach the next corner."""
        grid = corners.reshape(self._board.rows, self._board.columns, 2)
        spacing_px = min(np.linalg.norm(np.diff(grid, axis=axis), axis=2).min() for axis in (0, 1))
        reach = int(np.clip(0.4 * spacing_px, 2, 11))
        until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.001
        return np.asarray(cv2.cornerSubPix(grey, corners, (reach, reach), (-1, -1), until), np.float32).reshape(-1, 2)

    def _checked_size(self) -> tuple[int, int]:
        columns, rows = self._board.columns, self._board.rows
        if self._size is None:
            raise FleetloopError(
                f"No picture shows a whole board of {columns}x{rows} inner corners. Count the corners where four "
                f"squares meet: a board of {columns}x{rows} squares is --board {columns - 1}x{rows - 1}."
            )
        if len(self.corners) < _FEWEST_VIEWS:
            raise FleetloopError(
                f"The board was seen in {len(self.corners)} of the {_FEWEST_VIEWS} different places that it takes. "
                "Move it slowly all over the picture, and tilt it."
            )
        return self._size

    def _fit(self, views: list[Corners], size: tuple[int, int]) -> "_Fit":
        points = [self._board.points()] * len(views)
        try:
            miss_px, matrix, distortion, turns, _, errors, _, misses_px = cv2.calibrateCameraExtended(
                points, views, size, np.eye(3), np.zeros(5)
            )
            (fx, _, cx), (_, fy, cy), _ = matrix.tolist()
            lens = Intrinsics(
                width=size[0], height=size[1], fx=fx, fy=fy, cx=cx, cy=cy, distortion=distortion.ravel().tolist()
            )
        except (cv2.error, ValueError) as error:
            raise FleetloopError(f"The views of the board fit no lens. {_TILT}") from error
        normals = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in turns])
        return _Fit(
            lens, miss_px, misses_px.ravel().tolist(), errors.ravel()[:4].tolist(), normals * np.sign(normals[:, 2:])
        )


@dataclass(frozen=True, eq=False)
class _Fit:
    intrinsics: Intrinsics
    miss_px: float
    misses_px: list[float]
    errors_px: list[float]
    """Of fx, fy, cx and cy."""
    normals: NDArray[np.float64]


def _check_coverage(views: list[Corners], width: int, height: int) -> None:
    """Distortion is known only where corners were seen."""
    columns, rows = np.digitize(np.concatenate(views) / (width, height), (_OUTER_BAND, 1 - _OUTER_BAND)).T
    if unseen := [name for index, name in enumerate(_PARTS) if index not in rows * 3 + columns]:
        raise FleetloopError(f"The board never reached part of the picture. Show it at the {', '.join(unseen)}.")


def _check_fit(fit: _Fit) -> None:
    lens = fit.intrinsics
    if np.ptp(np.arcsin(fit.normals[:, :2]), axis=0).min() < _LEAST_TILT_RAD:
        raise FleetloopError(f"The board always faced much the same way, which hides the focal length. {_TILT}")
    if fit.miss_px > max(0.5, _WORST_MISS * lens.width):
        raise FleetloopError(
            f"The best lens misses the corners by {fit.miss_px:.1f} pixels. Use a flat, stiff board, hold it still, "
            "and switch autofocus off. A fisheye lens cannot be calibrated."
        )
    shares = np.array(fit.errors_px) / lens.fx
    if not (shares[:2].max() <= _WORST_FOCAL_ERROR and shares[2:].max() <= _WORST_CENTRE_ERROR_RAD):
        raise FleetloopError(f"The views leave the lens in doubt. Add more, with the board nearer. {_TILT}")
