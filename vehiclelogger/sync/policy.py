"""What the link may carry: the profile's upload settings, and the driver's say."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path

from vehiclelogger.files import write_atomically
from vehiclelogger.home import CarHome
from vehiclelogger.profile import UploadSection
from vehiclelogger.runs.header import load_document, save_document

_NETWORK_MANAGER = Path("/run/NetworkManager")
_SERVICE = "org.freedesktop.NetworkManager"
_METERED_ANSWERS = ("u 1", "u 3")  # NM_METERED_YES and NM_METERED_GUESS_YES
_FRESH_S = 2


class LinkPolicy:
    """Its state is in files, so that the logger, the worker and the command line agree."""

    def __init__(self, home: CarHome) -> None:
        self._settings_path, self._override = home.root / "upload.json", home.live / "video-allowed"
        self._asked_s, self._network_is_metered = -float("inf"), False

    def configure(self, settings: UploadSection) -> None:
        save_document(settings, self._settings_path)

    @property
    def settings(self) -> UploadSection:
        return load_document(UploadSection, self._settings_path) if self._settings_path.exists() else UploadSection()

    @property
    def video_allowed_anyway(self) -> bool:
        return self._override.exists()

    def allow_video(self, allowed: bool) -> None:
        """The driver's permission lasts until the waiting video has gone."""
        if allowed:
            write_atomically(self._override, b"")
        else:
            self._override.unlink(missing_ok=True)

    def carries_video(self) -> bool:
        return self.video_allowed_anyway or not self.is_metered()

    def is_metered(self) -> bool:
        if (metered := self.settings.metered) != "auto":
            return metered
        if _NETWORK_MANAGER.is_dir() and time.monotonic() - self._asked_s > _FRESH_S:
            self._asked_s = time.monotonic()
            command = ["busctl", "get-property", _SERVICE, "/" + _SERVICE.replace(".", "/"), _SERVICE, "Metered"]
            # Without an answer, the last one stands.
            with suppress(OSError, subprocess.SubprocessError):
                answer = subprocess.run(command, capture_output=True, text=True, timeout=5, check=True).stdout
                self._network_is_metered = answer.strip() in _METERED_ANSWERS
        return self._network_is_metered
