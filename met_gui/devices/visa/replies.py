"""Reading an instrument's answers, and doubting them."""

import re

from met_gui.devices.driver import DeviceError

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")  # float() alone would take nan, inf and 1_0
_ERROR_CODE = re.compile(r"([+-]?\d{1,9})\s*(,.*)?")
_OVERLOAD = 9e37  # SCPI writes 9.9E37 for an overload and 9.91E37 for no number


def number(reply: str) -> float:
    if not _NUMBER.fullmatch(reply.strip()):
        raise DeviceError(f"it answered {reply[:60]!r} where a number was due")
    if abs(value := float(reply)) >= _OVERLOAD:
        raise DeviceError(f"it answered {reply.strip()}, which means overload; check its range and wiring")
    return value


def is_error(reply: str) -> bool:
    """Say whether an entry of the error queue is anything but code 0."""
    found = _ERROR_CODE.fullmatch(reply.strip())
    if not found:
        raise DeviceError(f"it answered {reply[:60]!r} where an error code was due")
    return int(found[1]) != 0


def agrees(reply: str, expected: str) -> bool:
    """Compare as numbers if both are, so that +0 is 0, and otherwise as text in either case."""
    reply, expected = reply.strip(), expected.strip()
    if _NUMBER.fullmatch(reply) and _NUMBER.fullmatch(expected):
        return float(reply) == float(expected)
    return reply.casefold() == expected.casefold()
