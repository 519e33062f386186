"""Who may arm. Every user of the computer can open the page and pair a phone, so neither proves anything here."""

import secrets

from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import write_atomically
from vehiclelogger.home import CarHome
from vehiclelogger.ui.pairing import PairingCode

_CODE_COMMAND = "vehiclelogger arm --code"


class ArmingKey:
    """It is new at each start of the logger, in a file that only the logger's user can read."""

    def __init__(self, home: CarHome) -> None:
        self._key, self._code = secrets.token_urlsafe(), PairingCode(command=_CODE_COMMAND)
        write_atomically(home.arming_key, self._key.encode(), mode=0o600)

    def fits(self, key: str) -> bool:
        return secrets.compare_digest(key.encode(), self._key.encode())

    def require(self, key: str) -> None:
        if not self.fits(key):
            raise FleetloopError(f"This page may not arm the car. Unlock it with the code from `{_CODE_COMMAND}`.")

    def issue_code(self, key: str) -> str:
        self.require(key)
        return self._code.issue()

    def redeem(self, code: str) -> str:
        self._code.redeem(code)
        return self._key
