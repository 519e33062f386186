"""Listen-only mode, in which a CAN controller sends no frame, no acknowledgement and no error flag."""

import json
import shlex
import subprocess
from typing import TYPE_CHECKING

from can import BusState

if TYPE_CHECKING:
    from vehiclelogger.profile import CanSection

# Each of python-can's back ends has its own word for it.
_OPTIONS: dict[str, dict[str, object]] = {
    "cantact": {"monitor": True},
    "kvaser": {"driver_mode": False},
    "nixnet": {"listen_only": True},
    "pcan": {"state": BusState.PASSIVE},
    "seeedstudio": {"operation_mode": "silent"},
    "slcan": {"listen_only": True},
    "systec": {"state": BusState.PASSIVE},
    "vector": {"listen_only": True},
}
_WITHOUT_WIRES = ("virtual", "udp_multicast")
_VIRTUAL_LINKS = ("vcan", "vxcan")
_USUAL_BITRATE = 500_000


def listen_only_options(interface: str) -> dict[str, object]:
    return _OPTIONS.get(interface, {})


def listen_only_problem(section: "CanSection") -> str:
    """One line on why this adapter may acknowledge frames, and the cure. It is empty if the adapter only listens."""
    if section.interface == "socketcan":
        return _ask_kernel(str(section.channel))
    if section.interface in _WITHOUT_WIRES:
        return ""
    if section.interface not in _OPTIONS:
        return (
            f"python-can cannot make the {section.interface} adapter {section.channel} listen only, so it may "
            "acknowledge frames. Set that in the adapter itself, or use it through SocketCAN."
        )
    changed = [key for key, value in _OPTIONS[section.interface].items() if section.options.get(key, value) != value]
    return f"{section.channel} acknowledges frames. Remove {changed[0]} from its options." if changed else ""


def _ask_kernel(channel: str) -> str:
    command = ["ip", "-details", "-json", "link", "show", "dev", channel]
    try:
        answer = subprocess.run(command, capture_output=True, timeout=5, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return f"Whether {channel} only listens cannot be checked. Install iproute2."
    if answer.returncode:
        return f"There is no interface {channel}. Plug the adapter in; `ip link` lists the interfaces."
    return link_problem(channel, answer.stdout)


def link_problem(channel: str, ip_json: bytes) -> str:
    """For SocketCAN it is a setting of the link, which only root can change, and which `ip -details -json` shows."""
    link = json.loads(ip_json)[0].get("linkinfo", {})
    settings = link.get("info_data", {})
    if link.get("info_kind") in _VIRTUAL_LINKS or "LISTEN-ONLY" in settings.get("ctrlmode", ()):
        return ""
    bitrate, device = settings.get("bittiming", {}).get("bitrate", _USUAL_BITRATE), shlex.quote(channel)
    return (
        f"{channel} is not listen-only, so it acknowledges frames. Run: sudo ip link set {device} down && "
        f"sudo ip link set {device} up type can bitrate {bitrate} listen-only on"
    )
