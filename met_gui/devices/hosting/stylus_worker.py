"""The thread that owns a stylus which leads the tool. It has all of a joint's watchdogs."""

import time
from collections.abc import Mapping

from met_gui.devices.axis import Axis
from met_gui.devices.couplings.coupling import Coupling
from met_gui.devices.couplings.stylus import StylusCoupling
from met_gui.devices.driver import HAND_SETTINGS, DeviceError, Sample, StylusSample
from met_gui.devices.hosting.worker import Worker
from met_gui.devices.stylus import LONGEST_DELAY, stylus_readings
from met_gui.errors import MetError

_LARGEST = 100.0  # [m, rad or N]


class StylusWorker(Worker):
    couplings: Mapping[str, type[Coupling]] = {"leader": StylusCoupling}
    _hand_moves = 0.0

    def _connect(self) -> None:
        self._hand_moves = 0.0
        super()._connect()

    def _require_fit(self, axis: Axis) -> None:
        super()._require_fit(axis)
        if not (axis.traits.damping and axis.traits.max_stiffness):
            raise MetError("it cannot lead the tool: it gives no damping and max_stiffness, as a Phantom does")

    def _exchange(self) -> None:
        if settings := self._mailbox.joint_state(self.slot + 1):
            _, delay, moves, *hand = settings
            if isinstance(self._coupling, StylusCoupling):
                self._coupling.delay = min(max(0.0, delay), LONGEST_DELAY)
            if moves != self._hand_moves:
                self._hand_moves = moves
                with self._call(5.0):
                    self._connected()[0].adjust(dict(zip(HAND_SETTINGS, hand, strict=True)))
        super()._exchange()

    def _checked(self, sample: Sample) -> Sample:
        parts = (*sample.tip, *sample.gimbal, *sample.felt) if isinstance(sample, StylusSample) else ()
        if not (parts and all(abs(part) < _LARGEST for part in parts)):
            raise DeviceError("it answered with no reading of a stylus")
        return sample

    def _post(self, sample: Sample, value: float) -> None:
        if isinstance(coupling := self._coupling, StylusCoupling):
            readings = stylus_readings(time.perf_counter(), self._token, coupling.sample, coupling.stiffness)
            for slot, reading in enumerate(readings, self.slot):
                self._mailbox.post(slot, reading)
