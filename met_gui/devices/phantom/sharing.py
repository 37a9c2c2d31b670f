"""One force loop for each Phantom, open while any driver in the process uses it."""

import atexit
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from met_gui.devices.driver import DeviceError
from met_gui.devices.phantom.device import AXES, Device
from met_gui.devices.phantom.force_loop import ForceLoop
from met_gui.devices.time_limit import within_time

_OPEN_PATIENCE = 6.0  # [s]
_CLOSE_PATIENCE = 1.0  # [s]


@dataclass
class _Shared:
    loop: ForceLoop
    users: dict[object, int | None] = field(default_factory=dict)  # each with the axis that it has claimed


_open: dict[str, _Shared] = {}
_lock = threading.Lock()


def join(name: str, make_device: Callable[[], Device], user: object, axis: int | None) -> ForceLoop:
    """Return the device's running loop. One that has failed is replaced; its other users keep its fault."""
    with _lock:
        if name in _open and _open[name].loop.fault:
            _stop(_open.pop(name).loop)
        if name not in _open:
            _open[name] = _Shared(_start(make_device()))
        shared = _open[name]
        if axis is not None and axis in shared.users.values():
            raise DeviceError(f"the Phantom's axis {AXES[axis]} is in use by another joint; choose another axis")
        shared.users[user] = axis
        return shared.loop


def leave(name: str, user: object) -> None:
    with _lock:
        if name in _open:
            _open[name].users.pop(user, None)
            if not _open[name].users:
                _stop(_open.pop(name).loop)


def _start(device: Device) -> ForceLoop:
    loop = ForceLoop(device)
    try:
        within_time(loop.start, _OPEN_PATIENCE, "opening the Phantom", if_late=loop.stop)
    except TimeoutError as error:
        raise DeviceError(f"{error}; check the cable and power") from None
    except Exception as error:
        _stop(loop)
        raise DeviceError(str(error)) from None
    return loop


def _stop(loop: ForceLoop) -> None:
    with suppress(Exception):  # the loop is left failed, so any frame that still runs has no force
        within_time(loop.stop, _CLOSE_PATIENCE, "closing the Phantom")


@atexit.register
def _stop_all() -> None:
    """A scheduler thread that called into a dying interpreter would crash it, perhaps with force on."""
    for shared in list(_open.values()):
        with suppress(Exception):
            shared.loop.stop()
