"""Printing to the terminal. All of it goes through here, so that text from a file or a device cannot control it."""

import io
import os
import re
import sys
import warnings
from typing import Any, BinaryIO, TextIO

# C0, DEL and C1; the marks that reorder text; Unicode's line breaks; and the stand-ins for a file name's raw bytes.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str) -> str:
    r"""Return the text on one line, with each control code spelt out, as in ``\x1b`` and ``\n``."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def print_out(*lines: object) -> None:
    """Print results to standard output. Each argument is exactly one line."""
    _print(lines, sys.stdout)


def print_err(*lines: object) -> None:
    """Print news or an error to standard error. Each argument is exactly one line."""
    _print(lines, sys.stderr)


def _print(lines: tuple[object, ...], stream: TextIO | None) -> None:
    if stream:  # a program started with no terminal has none on Windows
        stream.write("".join(f"{escape_controls(str(line))}\n" for line in lines))
        stream.flush()


class _EscapingStream:
    """A text stream that lets no control code through but the end of a line."""

    def __init__(self, stream: TextIO) -> None:
        self.unescaped = stream

    def write(self, text: str) -> int:
        self.unescaped.write("\n".join(map(escape_controls, text.split("\n"))))
        return len(text)

    def writelines(self, lines: list[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unescaped, name)


def unescaped(stream: TextIO) -> TextIO:
    """Return the stream under the guard, for a progress bar's own control codes."""
    return stream.unescaped if isinstance(stream, _EscapingStream) else stream


def guard_terminal() -> None:
    """Escape what libraries, warnings and tracebacks print too. This is for MET's own processes, not for a script's."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a terminal that lacks ° or · must not end the command
        if stream and not isinstance(stream, _EscapingStream):
            setattr(sys, name, _EscapingStream(stream))
    warnings.formatwarning = _warning_line


def _warning_line(
    message: Warning | str, category: type[Warning], filename: str, lineno: int, line: str | None = None
) -> str:
    return escape_controls(f"met: {category.__name__}: {message}") + "\n"


def take_standard_input() -> BinaryIO:
    """Return a child process's input under another descriptor.

    On Windows, loading a library can wait for ever on a thread that is reading the standard one.
    """
    stream = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return stream
