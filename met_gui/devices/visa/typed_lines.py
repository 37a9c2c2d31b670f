"""Which lines a person may type to an instrument. None of them may energise it."""

import re

from met_gui.devices.visa.profile import Profile
from met_gui.devices.visa.templates import fill
from met_gui.errors import MetError


def check_typed_line(line: str, profile: Profile, axis: str) -> None:
    if not (line.strip() and line.isascii() and line.isprintable()):
        raise MetError("type one line of plain ASCII")
    if ";" in line:  # a later command can lean on the path of an earlier one, and so hide what it is
        raise MetError("type one command at a time, with no semicolon")
    if len(line) > profile.wire.longest_message:
        raise MetError(f"the line is too long; this instrument takes {profile.wire.longest_message} characters")
    if profile.safe and line.strip().upper() in (fill(command, axis, {}).upper() for command in profile.safe.commands):
        return
    if any(_resembles(line, command) for command in profile.dangerous):
        raise MetError(f"{line!r} is not sent: the profile lists it as dangerous with a motor attached")
    if any(_resembles(line, command) for drive in profile.drives.values() for command in drive.enable):
        raise MetError(f"{line!r} is not sent: it is part of switching the output on; engage the joint instead")


def _resembles(line: str, command: str) -> bool:
    """Match the keywords in order, which catches long forms, optional nodes, any axis, any value and stray blanks."""
    typed = line.replace(" ", "").upper()
    for part in re.sub(r"\{.*?\}", " ", command).split(";"):
        header = next(iter(part.upper().split()), "")
        only_asks = "?" not in header and re.fullmatch(r"\d*[*:A-Z]+\?", line.strip().upper())
        keywords = re.findall(r"\*?[A-Z]+", header)
        if keywords and not only_asks and re.search(".*".join(map(re.escape, keywords)), typed):
            return True
    return False
