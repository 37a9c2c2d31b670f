"""Finding out that there is no display before Qt does, since Qt would abort."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from met_gui.errors import MetError

_REMEDY = "run it on a desktop, over ssh -X or under xvfb-run"


@contextmanager
def display_required() -> Iterator[None]:
    """Refuse unless a display answers. Make the application inside the block.

    The trial connection stays open meanwhile: a bare X server resets when its last client leaves.
    """
    platform, name = os.environ.get("QT_QPA_PLATFORM", ""), os.environ.get("DISPLAY")
    needs_server = sys.platform == "linux" and (not platform or platform.startswith(("xcb", "wayland")))
    if not needs_server or (platform != "xcb" and _has_wayland()):
        yield
        return
    if not name:
        raise MetError(f"the console needs a display and there is none; {_REMEDY}")
    try:
        xcb = ctypes.CDLL("libxcb.so.1")
    except OSError:
        raise MetError("the console needs the X11 libraries; run `met doctor` to see which") from None
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    try:
        if xcb.xcb_connection_has_error(connection):
            raise MetError(f"the console needs a display and {name} does not answer; {_REMEDY}")
        yield
    finally:
        xcb.xcb_disconnect(connection)


def _has_wayland() -> bool:
    name = os.environ.get("WAYLAND_DISPLAY")
    return bool(name and Path(os.environ.get("XDG_RUNTIME_DIR", ""), name).exists())
