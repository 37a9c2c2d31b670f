"""What the report says of a user's controller, of monitors and of stops."""

import numpy as np
import pytest

import met_gui as met
from met_gui.analysis.report.page import write_report
from met_gui.analysis.report.protection import find_stops
from met_gui.analysis.report.templates import figure
from met_gui.engine.commands import Engage
from met_gui.features.controller import loading
from met_gui.features.controller.commands import controller_in_force
from support.arms import load

SOURCE = """PARAMETERS = {"kp": 900.0, "kd": 40.0}  # <script>
def law(io):
    io.effort[0] = io.gravity[0] + io.parameters[0] * (io.command[0] - io.position[0]) - io.parameters[1] * io.rate[0]
"""


def page_of(run, folder, **options):
    write_report(run, folder / "a.html", lambda *_: b"", overwrite=True, **options)
    return (folder / "a.html").read_text()


def table(page, name):
    return page.partition(f'id="{name}"')[2].partition("</table>")[0]


@pytest.mark.usefixtures("no_worst_cases")
def test_a_controller_is_named_and_has_margins_only_if_its_code_is_allowed(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(SOURCE)
    sim = met.Simulation(load("planar3"))
    sim.set_controller(tmp_path / "mine.py", "elbow", 500.0)
    sim.run(0.1)
    sim.record(tmp_path / "a.mcap")
    sim.run(0.1)
    sim.add_payload(1.5, inertia=[0.01] * 3, held=True)  # the report must find this without repeating the run
    sim.set_parameter("kp", 1234.0)
    sim.run(1.0)
    sim.stop_recording()
    run, code = met.read_recording(tmp_path / "a.mcap"), controller_in_force(sim._engine.readback.parts).code
    loop = sim.loop_response("elbow")

    monkeypatch.setattr(loading, "_allowed", {})  # as in another process
    page = page_of(run, tmp_path)
    for words in (
        "mine.py",
        code.digest,
        "500 Hz",
        "kp from 900 to 1234",
        "# &lt;script&gt;",
        "no margins for elbow",
        "1.5 kg",
    ):
        assert words in page
    assert ("<script" in page, loading.is_allowed(code)) == (False, False)
    for name in ("gains", "margins"):
        assert ("elbow" in table(page, name), "wrist" in table(page, name)) == (False, True)
    margins = table(page_of(run, tmp_path, allowed=[code]), "margins")
    assert "linearising the controller" in margins
    assert f">{loop.phase_margin:.1f}<" in margins


def test_a_law_that_is_not_running_has_no_margins_and_a_socket_is_not_hardware(tmp_path):
    sim = met.Simulation(load("planar3"))
    sim.set_mode("wrist", "velocity")
    sim._engine.submit(Engage("elbow", "servo", 1.0, "socket", False))  # alone, this reaches no device
    run = sim.run(0.01)
    run.telemetry.rows[-1, run.telemetry.column("elbow.routed")] = 1.0
    page = page_of(run, tmp_path)
    assert ("External controller" in page, "Hardware" in page) == (True, False)
    assert [joint in table(page, "margins") for joint in ("shoulder", "elbow", "wrist")] == [True, False, False]


@pytest.mark.filterwarnings("ignore:The overspeed monitor")
@pytest.mark.usefixtures("no_worst_cases")
def test_each_stop_has_its_measures_and_the_joints_that_bore_the_peaks(tmp_path):
    sim = met.Simulation(load("puma560"))
    sim.record(tmp_path / "a.mcap")
    sim.set_monitor("elbow", "overspeed", 0.5, 0.01)
    sim.set_fault("elbow", "motor_runaway")
    first = sim.run(1.0)
    sim.set_fault("elbow", "motor_runaway", 0.0)
    sim.clear_stop()
    sim.move({"waist": 1.0})
    sim.run(0.3)
    sim.emergency_stop()
    second = sim.run(1.0)
    sim.stop_recording()
    stops = find_stops(run := met.read_recording(tmp_path / "a.mcap"))
    assert [(stop.cause, stop.finished) for stop in stops] == [("The overspeed monitor of elbow", True), ("STOP", True)]
    page = page_of(run, tmp_path)
    for stop, part in zip(stops, (first, second), strict=True):
        assert stop.measures == {name: part[f"stop.{name}"][-1] for name in stop.measures}
        during = part["stop.time"] > 0.0
        loads = {j: np.linalg.norm([part[f"{j}.moment.{x}"][during] for x in "xyz"], axis=0).max() for j in sim.owners}
        joint = max(loads, key=loads.get)
        assert f"{figure(loads[joint])} at {joint}" in table(page, "stops")
    assert "overspeed" in table(page, "monitors")
