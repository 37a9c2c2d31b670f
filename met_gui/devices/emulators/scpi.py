"""SCPI as the emulators read it: short and long keywords, paths after a semicolon, and the error queue."""

import re
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property

from met_gui.devices.emulators.instrument import CommandError, EmulatedInstrument

Handler = Callable[[str], str | None]  # takes the text after the header

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def numbers(text: str, count: int, low: float = -1e30, high: float = 1e30) -> list[float]:
    parts = [part.strip() for part in text.split(",")] if text else []
    if len(parts) != count:
        raise CommandError(*((-109, "Missing parameter") if len(parts) < count else (-108, "Parameter not allowed")))
    if not all(map(_NUMBER.fullmatch, parts)):
        raise CommandError(-104, "Data type error")
    values = [float(part) for part in parts]
    if not all(low <= value <= high for value in values):
        raise CommandError(-222, "Data out of range")
    return values


def choice(text: str, *keywords: str) -> str:
    """Return the short form of the keyword, such as ``POSition``, that the text is."""
    for keyword in keywords:
        if _pattern(keyword).fullmatch(text):
            return keyword.rstrip("abcdefghijklmnopqrstuvwxyz")
    raise CommandError(-224, "Illegal parameter value")


def switch(text: str) -> bool:
    return choice(text, "0", "OFF", "1", "ON") in ("1", "ON")


def _pattern(notation: str) -> re.Pattern[str]:
    """Compile a manual's notation, such as ``OUTPut[:STATe]?``."""
    text = notation.replace("*", r"\*").replace("?", r"\?").replace("[", "(").replace("]", ")?")
    return re.compile(re.sub("[a-z]+", r"(\g<0>)?", text), re.IGNORECASE)


class ScpiInstrument(EmulatedInstrument):
    identity: str

    @abstractmethod
    def commands(self) -> dict[str, Handler]:
        """Return its own commands, by their notation."""

    @abstractmethod
    def reset(self) -> None:
        """Do what *RST does."""

    def answer(self, message: str) -> str | None:
        replies, path = [], ""
        for command in filter(None, map(str.strip, message.split(";"))):
            header, _, arguments = command.partition(" ")
            if not header.startswith("*"):
                header = header[1:] if header.startswith(":") else path + header
                path = header[: header.rfind(":") + 1]
            try:
                replies.append(self._handler(header)(arguments.strip()))
            except CommandError as error:
                self.report(error.code, error.text)
                break
        return ";".join(filter(None, replies)) or None

    @cached_property
    def _handlers(self) -> list[tuple[re.Pattern[str], Handler]]:
        common: dict[str, Handler] = {
            "*IDN?": lambda _: self.identity,
            "*RST": lambda _: self.reset(),
            "*CLS": lambda _: self.errors.clear(),
            "*OPC?": lambda _: "1",
            "SYSTem:ERRor[:NEXT]?": self._oldest_error,
        }
        return [(_pattern(notation), handler) for notation, handler in (self.commands() | common).items()]

    def _handler(self, header: str) -> Handler:
        for pattern, handler in self._handlers:
            if pattern.fullmatch(header):
                return handler
        raise CommandError(-113, "Undefined header")

    def _oldest_error(self, _: str) -> str:
        code, text = self.errors.popleft() if self.errors else (0, "No error")
        return f'{code:+d},"{text}"'
