"""The emulator of an Agilent 34401A that reads a 340° potentiometer across 10 V."""

import math
from collections.abc import Callable

from met_gui.devices.driver import EMULATOR_MARK
from met_gui.devices.emulators.instrument import OVERLOAD, Sensing
from met_gui.devices.emulators.scpi import Handler, ScpiInstrument, choice, numbers, switch
from met_gui.devices.emulators.shaft import Shaft

_SUPPLY = 10.0  # [V]
_TRACK = math.radians(340.0)


def _accepting(read: Callable[[str], object]) -> Handler:
    """Return a handler for a setting that is checked, but makes no difference to an ideal meter."""

    def handle(text: str) -> None:
        read(text)

    return handle


class Agilent34401A(ScpiInstrument):
    identity = f"HEWLETT-PACKARD,34401A,0,{EMULATOR_MARK}"

    def __init__(self, shafts: list[Shaft], sensing: Sensing) -> None:
        super().__init__(shafts, sensing)
        self.shares_shaft = False  # then the other instrument moves it
        self.reset()

    def reset(self) -> None:
        self._range = _SUPPLY

    def commands(self) -> dict[str, Handler]:
        return {
            "READ?": self._read,
            "MEASure:VOLTage[:DC]?": self._read,
            "CONFigure:VOLTage[:DC]": self._configure,
            "[SENSe:]VOLTage[:DC]:NPLCycles": _accepting(lambda text: numbers(text, 1, 0.02, 100.0)),
            "[SENSe:]ZERO:AUTO": _accepting(switch),
            "INPut:IMPedance:AUTO": _accepting(switch),
            "TRIGger:SOURce": _accepting(lambda text: choice(text, "IMMediate")),
            "TRIGger:DELay": _accepting(lambda text: numbers(text, 1, 0.0, 3600.0)),
            "DISPlay": _accepting(switch),
            "SYSTem:REMote": _accepting(lambda text: numbers(text, 0)),
        }

    def is_on(self, axis: int = 0) -> bool:
        return False

    def step(self) -> None:
        if not self.shares_shaft:
            self.shafts[0].turn(0.0)

    def _configure(self, text: str) -> None:
        (self._range,) = numbers(text, 1, 0.0, 1000.0) if text else [_SUPPLY]

    def _read(self, _: str) -> str:
        if (position := self.sensed(self.shafts[0])) is None:
            return OVERLOAD
        volts = round(_SUPPLY * min(max(0.5 + position / _TRACK, 0.0), 1.0), 4)
        return OVERLOAD if volts > 1.2 * self._range else f"{volts:+.8E}"
