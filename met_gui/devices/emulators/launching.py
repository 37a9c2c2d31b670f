"""Starting an emulator in a process of its own, for the console's one click."""

import subprocess
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

from met_gui.devices.driver import Address
from met_gui.errors import MetError, unknown_name
from met_gui.paths import OWN_GROUP, own_command

OPTIONS = ("delay", "jitter", "noise", "start", "mismatch", "counts", "seed", "travel_low", "travel_high", "prologix")
_LONGEST_START = 30.0  # [s]


class EmulatorProcess:
    """`met emulate` as a child. It ends by itself 3 s after this process does."""

    def __init__(self, arguments: Sequence[str]) -> None:
        # A group of its own keeps Ctrl-C from ending it before its output has been made safe.
        self.process = subprocess.Popen(
            own_command("met_gui", "emulate", "--port", "0", "--with-parent", *arguments),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
            creationflags=OWN_GROUP,
        )
        self.resources: list[str] = []  # an adapter's first
        complaint, ready = "", False
        too_slow = threading.Timer(_LONGEST_START, self.process.kill)
        too_slow.start()
        try:
            for line in map(str.strip, self.process.stdout or ()):
                if ready := line.startswith("Emulating"):
                    break
                if line.endswith(("::SOCKET", "::INTFC", "::INSTR")):
                    self.resources.append(line)
                elif line:
                    complaint = line.removeprefix("met: ")
        finally:
            too_slow.cancel()
            if not ready:
                self.stop()
        if not ready:
            raise MetError(f"the emulator did not start: {complaint or 'it gave no reason'}")

    def stop(self) -> None:
        """End it and wait. Safe twice."""
        self.process.terminate()
        try:
            self.process.wait(2.0)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout):
            if pipe:
                pipe.close()

    def address_of(self, profile: str, index: int = 0, sensor_profile: str = "") -> Address:
        adapter = self.resources[0] if self.resources[0].endswith("::INTFC") else ""
        instruments = self.resources[bool(adapter) :]
        return Address(
            profile,
            instruments[index],
            adapter=adapter,
            sensor_profile=sensor_profile,
            sensor_resource=instruments[1] if sensor_profile else "",
        )


@dataclass(frozen=True)
class RunningEmulator:
    address: Address
    _child: EmulatorProcess

    def stop(self) -> None:
        self._child.stop()


def start_emulator(
    profile: str, *, sensor_profile: str = "", options: Mapping[str, float] = MappingProxyType({})
) -> RunningEmulator:
    """Return once it is listening. The options are flags of `met emulate`; ``prologix`` is on unless it is 0."""
    for name in options:
        if name not in OPTIONS:
            raise unknown_name("emulator option", name, OPTIONS)
    values = dict(options)
    flags = ["--travel", str(values.pop("travel_low", "-inf")), str(values.pop("travel_high", "inf"))]
    flags += ["--prologix"] if values.pop("prologix", 0) else []
    flags += [f"--{name}={value:.17g}" for name, value in values.items()]
    child = EmulatorProcess([*flags, f"--sensor={sensor_profile}", "--", profile])
    return RunningEmulator(child.address_of(profile, 0, sensor_profile), child)
