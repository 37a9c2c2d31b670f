"""The emulator of a Kepco BOP 36-12 with a BIT 4886 card, wired to a small geared motor. It has no watchdog."""

from met_gui.devices.driver import EMULATOR_MARK
from met_gui.devices.emulators.instrument import Sensing, limited
from met_gui.devices.emulators.scpi import Handler, ScpiInstrument, choice, numbers, switch
from met_gui.devices.emulators.shaft import Shaft

_MOST_VOLTS, _MOST_AMPS = 36.0, 12.0
_MOTOR_CONSTANT = 0.5  # [N·m/A], and so [V·s/rad]
_RESISTANCE = 2.0  # [Ω]


class KepcoBop(ScpiInstrument):
    identity = f"KEPCO,BIT 4886 36-12,0,{EMULATOR_MARK}"

    def __init__(self, shafts: list[Shaft], sensing: Sensing) -> None:
        super().__init__(shafts, sensing)
        self._shaft = shafts[0]
        self.reset()

    def reset(self) -> None:
        self._on = self._current_mode = False
        self._amps = self._volts = 0.0

    def commands(self) -> dict[str, Handler]:
        return {
            "[SOURce:]CURRent": self._set_current,
            "[SOURce:]CURRent?": lambda _: f"{self._amps:.5E}",
            "[SOURce:]VOLTage": self._set_voltage,
            "[SOURce:]VOLTage?": lambda _: f"{self._volts:.5E}",
            "[SOURce:]FUNCtion:MODE": self._set_mode,
            "[SOURce:]FUNCtion:MODE?": lambda _: str(int(self._current_mode)),
            "MEASure:CURRent?": lambda _: f"{self._current():.5E}",
            "MEASure:VOLTage?": lambda _: f"{self._current() * _RESISTANCE + self._back_emf():.5E}",
            "OUTPut[:STATe]": self._switch,
            "OUTPut[:STATe]?": lambda _: str(int(self._on)),
        }

    def is_on(self, axis: int = 0) -> bool:
        return self._on

    def step(self) -> None:
        self._shaft.push(_MOTOR_CONSTANT * self._current())

    def _back_emf(self) -> float:
        return _MOTOR_CONSTANT * self._shaft.rate

    def _current(self) -> float:
        """In either mode, the other setting is a limit."""
        if not self._on:
            return 0.0
        if not self._current_mode:
            return limited((self._volts - self._back_emf()) / _RESISTANCE, abs(self._amps))
        volts = limited(self._amps * _RESISTANCE + self._back_emf(), abs(self._volts))
        return (volts - self._back_emf()) / _RESISTANCE

    def _set_current(self, text: str) -> None:
        (self._amps,) = numbers(text, 1, -_MOST_AMPS, _MOST_AMPS)

    def _set_voltage(self, text: str) -> None:
        (self._volts,) = numbers(text, 1, -_MOST_VOLTS, _MOST_VOLTS)

    def _set_mode(self, text: str) -> None:
        self._current_mode = choice(text, "CURRent", "VOLTage") == "CURR"

    def _switch(self, text: str) -> None:
        self._on = switch(text)
        self._shaft.effort = _MOTOR_CONSTANT * self._current()
