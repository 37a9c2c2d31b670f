"""A device process that cannot make an output safe as it ends starts itself afresh, by MET's own command line."""

import sys
from pathlib import Path

import psutil
import pytest

import met_gui as met
from support.arms import load
from support.benches import home_of
from support.emulators import emulator
from support.waiting import wait_until


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_fresh_process_switches_the_output_off():
    with emulator("newport-esp300", "--start", home_of("planar3")) as device, met.Simulation(load("planar3")) as sim:
        sim.route("elbow", "newport-esp300", "follower", device.resource)
        sim.engage("elbow")
        process = sim._engine.routes["elbow"].process
        device.send("EMUL:DEAF ON")
        with pytest.warns(RuntimeWarning, match="OUTPUT STATE UNKNOWN"):
            sim.close()
        wait_until(lambda: b"MET_RESCUE=" in Path(f"/proc/{process.pid}/environ").read_bytes(), 30)
        assert device.state().on
        device.send("EMUL:DEAF OFF")
        wait_until(lambda: not device.state().on, 30)
        assert psutil.Process(process.pid).wait(30) == 0
