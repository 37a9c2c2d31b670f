import math
import subprocess
import sys
from dataclasses import replace

import control
import numpy as np
import pytest

import met_gui as met
from met_gui.analysis.stability.required import find_margin
from met_gui.analysis.studies.case import run_case
from met_gui.analysis.studies.study import read_study
from met_gui.engine.commands import Reset
from met_gui.recording.run import last_minute
from met_gui.scenario.bounds import limits_of, step_within
from met_gui.scenario.judge import Judge, new_verdict
from met_gui.scenario.measures import StepResponse
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.requirements import MARGINS, STEP_MEASURES, Requirement, standing_judgements
from met_gui.scenario.writer import save_as_scenario
from support.arms import flywheel, load
from support.controllers import built
from support.runs import SAMPLES

SAMPLE = SAMPLES / "scenario_requirements_v1.toml"
INERTIA, OMEGA = 2.0, 5.0
ANY = {"at_least": -1e9}  # so that only a reason other than its bounds can fail it
C_PD = """int met_control(MetControl *io) {
    io->effort[0] = 2000 * (io->command[0] - io->position[0]) - 30 * io->rate[0];
    return 0;
}"""


def second_order(damping, **more):
    gains = {"kp": INERTIA * OMEGA**2, "kd": 2 * damping * OMEGA * INERTIA}
    return met.Simulation(flywheel(INERTIA, **gains | more))


def stepped(sim, seconds, size=0.1):
    sim.run(0.25)
    sim.set_target("axle", size)
    return sim.run(seconds)


def of_step(run, measure, **keys):
    return met.judge(run, measure=measure, **{"channel": "axle.position"} | ANY | keys)


def of_loop(run, measure, joint="axle", **keys):
    bound = {"at_least_deg": -1e9} if measure == "phase_margin" else ANY
    return met.judge(run, joint=joint, measure=measure, **bound | keys)


def played(path):
    player = ScenarioPlayer(read_scenario(path))
    player.run(find_margin=find_margin)
    return player


@pytest.mark.parametrize(("damping", "size"), [(0.3, 0.1), (0.6, -0.1)])
def test_a_step_has_the_measures_of_a_second_order_system(damping, size):
    run = stepped(second_order(damping), 8, size)
    system = control.tf([OMEGA**2], [1, 2 * damping * OMEGA, OMEGA**2])
    peer = control.step_info(system, np.linspace(0, 8, 8001))
    overshoot = 100 * math.exp(-math.pi * damping / math.sqrt(1 - damping**2))
    assert of_step(run, "overshoot").value == pytest.approx(overshoot, abs=0.3)
    assert of_step(run, "rise_time").value == pytest.approx(peer["RiseTime"], rel=0.01)
    assert of_step(run, "settling_time").value == pytest.approx(peer["SettlingTime"], rel=0.01)
    assert [of_step(run, "overshoot", at_most=overshoot + gap).passed for gap in (1, -1)] == [True, False]


def test_a_joint_that_sticks_past_its_command_overshoots_by_all_that_it_passed_it():
    sim, size = met.Simulation(load("puma560")), math.radians(0.2)
    sim._engine.advance(500)
    goal = last_minute(sim._engine)["elbow.command"][-1] + size
    sim.set_target("elbow", goal)
    sim._engine.advance(2000)
    run = last_minute(sim._engine)
    past = 100 * (run["elbow.position"] - goal) / size
    assert past[-1] > 3
    assert of_step(run, "overshoot", channel="elbow.position", from_s=0.5).value == pytest.approx(past.max(), abs=0.01)
    [limits] = limits_of(Requirement("elbow.position", "overshoot", range(500, 2500), at_most=5), sim._engine.telemetry)
    assert limits.high == pytest.approx(goal + 0.05 * size, abs=1e-4 * size)
    [band] = limits_of(
        Requirement("elbow.position", "settling_time", range(500, 2500), at_most=1), sim._engine.telemetry
    )
    assert band[1:] == pytest.approx((goal - 0.02 * size, goal + 0.02 * size), abs=0.005 * size)


@pytest.mark.parametrize(
    ("measure", "share", "expected"),
    [("rise_time", 0.92, math.log((0.92 - 0.1) / (0.92 - 0.9))), ("settling_time", 0.985, math.log(0.985 / 0.005))],
)
def test_a_joint_that_stops_short_is_timed_to_its_command(measure, share, expected):
    position = share * (1 - np.exp(-0.01 * np.arange(2000)))
    response = StepResponse(measure, range(2000), 0.01, ["a"])
    response.take(0, position, np.ones(2000), position)
    assert response.finding() == (pytest.approx(expected, rel=1e-3), "")


def test_a_reset_is_not_a_step():
    sim = second_order(0.7)
    sim._engine.advance(250)
    sim.set_target("axle", 0.1)
    sim._engine.advance(2750)
    sim._engine.submit(Reset())
    sim._engine.advance(1000)
    for measure in STEP_MEASURES:
        found = of_step(last_minute(sim._engine), measure, from_s=2.9)
        assert (found.passed, "reset" in found.found) == (False, True), found
    sim.set_target("axle", 0.2)
    sim._engine.advance(1000)
    found = [step_within(sim._engine.telemetry, ["axle"], range(start, 5000)) for start in (0, 2000)]
    assert found == [range(250, 3000), range(4000, 5000)]


def test_margins_are_those_that_python_control_finds():
    kp, kd, step = 2000.0, 100.0, 0.001
    run = met.Simulation(flywheel(INERTIA, kp=kp, kd=kd, delay=5 * step)).run(0.01)
    held = control.c2d(control.ss([[0, 1], [0, 0]], [[0], [1 / INERTIA]], [[kp, kd]], 0), step)
    frequency = np.geomspace(5, 1000, 2000)
    response = held(np.exp(1j * frequency * step)) * np.exp(-5j * frequency * step)
    gain, phase, distance, *_ = control.stability_margins(control.frd(response, frequency))
    assert math.degrees(of_loop(run, "phase_margin").value) == pytest.approx(phase, abs=0.05)
    assert of_loop(run, "gain_margin").value == pytest.approx(20 * math.log10(gain), abs=0.05)
    assert of_loop(run, "peak_sensitivity").value == pytest.approx(1 / distance, rel=0.002)


def test_the_lower_gain_margin_of_a_pid_is_where_routh_says():
    kp, ki, kd = 50.0, 100.0, 20.0
    run = met.Simulation(flywheel(INERTIA, kp=kp, ki=ki, kd=kd)).run(0.01)
    assert of_loop(run, "lower_gain_margin").value == pytest.approx(20 * math.log10(kp * kd / INERTIA / ki), abs=0.05)


def no_step(sim):
    return sim.run(1)


def only_a_push(sim):
    sim.push("wheel", moment=(0, 0, 1), duration=10)
    return sim.run(4)


def two_steps(sim):
    sim.set_target("axle", 0.1)
    sim._engine.advance(3000)
    sim.set_target("axle", 0.2)
    sim._engine.advance(3000)
    return last_minute(sim._engine)


def jammed(sim):
    sim.set_fault("axle", "jam")
    return stepped(sim, 3)


def held_short(sim):
    sim.set_target("axle", 0.1)
    sim.push("wheel", moment=(0, 0, -2.5), duration=10)
    return sim.run(4)


def stopped_on_the_way(sim):
    sim.set_target("axle", 0.1)
    sim._engine.advance(200)
    sim.emergency_stop()
    sim._engine.advance(3000)
    return last_minute(sim._engine)


@pytest.mark.parametrize(
    ("damping", "make", "why"),
    [
        (0.7, no_step, "no step was commanded"),
        (0.7, only_a_push, "no step was commanded"),
        (0.7, two_steps, "a second step was commanded at 3 s"),
        (0.7, jammed, "did not move"),
        (0.7, held_short, "came to rest 50 % of the step from its command"),
        (0.7, stopped_on_the_way, "nothing measured it at 0.2 s"),
        (0.01, lambda sim: stepped(sim, 4), "had not settled"),
        (0.0, lambda sim: stepped(sim, 4), "had not settled"),
        (5.0, lambda sim: stepped(sim, 1), "had not settled"),
    ],
)
def test_a_step_that_never_happened_or_never_settled_is_not_met(damping, make, why):
    run = make(second_order(damping))
    for measure in STEP_MEASURES:
        found = of_step(run, measure)
        assert (found.passed, why in found.found) == (False, True), found


def test_a_move_of_the_tool_has_settled_only_if_no_stop_cut_it_short():
    sim = met.Simulation(load("planar3"))
    sim.move({"elbow": 0.0})
    assert of_step(sim.run(3), "settling_time", channel="tool.z").passed
    sim.move({"elbow": 1.0})
    sim._engine.advance(400)
    sim.emergency_stop()
    sim._engine.advance(3000)
    assert not of_step(last_minute(sim._engine), "settling_time", channel="tool.z").passed


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda sim: sim.set_gains("axle", kd=0.0, delay=0.005), "unstable"),
        (lambda sim: sim.set_gains("axle", kp=0.0, kd=0.0), "unstable"),
        (lambda sim: sim.set_mode("axle", "limp"), "limp mode"),
        (lambda sim: sim.emergency_stop(), "stopped"),
        (lambda sim: sim.set_fault("axle", "dead_motor"), "dead motor"),
    ],
)
def test_a_loop_that_is_unstable_or_not_running_has_no_margin_to_meet(change, why):
    sim = second_order(0.7)
    sim._engine.advance(100)
    change(sim)
    sim._engine.advance(100)
    run = last_minute(sim._engine)
    for measure in MARGINS:
        found = of_loop(run, measure)
        assert (found.passed, why in found.found) == (False, True), found
        assert of_loop(run, measure, at_s=0.099).passed
        assert not of_loop(run, measure, at_s=0.1).passed


def test_a_controllers_margins_are_its_own_and_unknown_while_its_code_is_not_allowed(tmp_path):
    sim = second_order(0.7)
    sim.set_controller(built(C_PD, tmp_path))
    run = sim.run(0.1)
    twin = met.Simulation(flywheel(INERTIA, kp=2000.0, kd=30.0)).run(0.1)
    assert of_loop(run, "phase_margin").value == pytest.approx(of_loop(twin, "phase_margin").value, abs=1e-3)
    run.save(tmp_path / "run.mcap")
    judging = "m.judge(m.read_recording('run.mcap'), joint='axle', measure='gain_margin', at_least=-1e9)"
    script = f"import met_gui as m; j = {judging}; print(j.passed, j.found)"
    said = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert said.stdout.startswith("False")
    assert "allow" in said.stdout


def test_a_loop_that_the_law_lacks_is_not_met():
    found = of_loop(second_order(0.7).run(0.01), "gain_margin", loop="velocity")
    assert (found.passed, "could not be analysed" in found.found) == (False, True)


def test_the_sample_is_judged_alike_in_a_scenario_a_recording_a_study_and_a_saved_scenario(tmp_path):
    player = played(SAMPLE)
    values = [verdict.value for verdict in player.verdicts]
    assert player.passed
    last_minute(player.engine).save(tmp_path / "run.mcap")
    run = met.read_recording(tmp_path / "run.mcap")
    assert [each.value for each in standing_judgements(run.events)] == values
    metrics = met.step_metrics(run.time[500:], run["elbow.position"][500:])
    assert values[:3] == pytest.approx([metrics.overshoot, metrics.settling_time, metrics.rise_time])
    assert of_loop(run, "phase_margin", "elbow").value == values[3]
    assert of_loop(run, "gain_margin", "elbow", at_s=0.25).value == values[4]

    save_as_scenario(player.session, player.scenario.source, tmp_path / "again.toml", player.scenario.requirements)
    assert read_scenario(tmp_path / "again.toml").requirements == player.scenario.requirements
    vary = '[[vary]]\nparameter = "kd"\njoint = "elbow"\nfactors = [1, 1000]'
    (tmp_path / "study.toml").write_text(f'format = 1\nscenario = "again.toml"\n{vary}')
    study = read_study(tmp_path / "study.toml")
    same, unstable = (run_case(study.plan, case) for case in study.cases)
    assert (same.status, same.values) == ("passed", pytest.approx(values))
    assert unstable.status != "passed"
    judged = zip(player.scenario.requirements, unstable.values, strict=True)
    assert not any(value is not None and asked.allows(value) for asked, value in judged)


def test_a_recording_that_ends_before_its_margins_are_analysed_has_not_met_them(tmp_path):
    player = ScenarioPlayer(read_scenario(SAMPLE))
    player.engine.advance(player.scenario.ticks)
    player.poll()
    last_minute(player.engine).save(tmp_path / "run.mcap")
    judged = standing_judgements(met.read_recording(tmp_path / "run.mcap").events)
    assert {each.measure for each in judged if not each.passed} == {"phase_margin", "gain_margin", "peak_sensitivity"}
    assert not player.passed


def test_a_step_is_measured_the_same_however_its_rows_arrive():
    player = played(SAMPLE)
    for whole in player.verdicts[:3]:
        verdict = new_verdict(whole.requirement, player.engine.blueprint, player.engine.step)
        telemetry = player.engine.telemetry
        rows = telemetry.read(0, 3000, [telemetry.column(name) for name in verdict.channels])[1]
        for first in range(0, 3000, 50):
            verdict.take(first, *rows[first : first + 50].T)
        assert verdict.value == whole.value


def test_a_verdict_is_withdrawn_when_its_requirement_changes():
    scenario = read_scenario(SAMPLE)
    engine = ScenarioPlayer(replace(scenario, requirements=())).engine
    judge, (overshoot, settling, *_) = Judge(engine), scenario.requirements
    engine.advance(scenario.ticks)
    for requirements in ([overshoot, settling], [replace(overshoot, at_most=1.0)]):
        judge.set_requirements(requirements)
        judge.log()
    [standing] = standing_judgements(last_minute(engine).events)
    assert (standing.at_most, standing.passed) == (1.0, False)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"channel": "elbow.torque", "measure": "overshoot"}, "measured on a position"),
        ({"channel": "elbow.position", "measure": "overshot"}, "overshoot"),
        ({"channel": "elbow.position", "measure": "rise_time", "at_least_deg": 1}, "does not suit rise_time"),
        ({"channel": "elbow.position", "measure": "peak", "to_s": 9}, "to_s"),
        ({"channel": "elbow.position", "measure": "gain_margin"}, "give a joint"),
        ({"joint": "elbow", "measure": "overshoot"}, "give a channel"),
        ({"joint": "elbw", "measure": "gain_margin"}, "elbow"),
        ({"joint": "elbow", "measure": "phase_margin"}, "at_most_deg or at_most_rad"),
        ({"joint": "elbow", "measure": "gain_margin", "loop": "outer"}, "velocity"),
        ({"joint": "elbow", "measure": "gain_margin", "at_s": -1}, "at_s"),
        ({"joint": "elbow", "measure": "gain_margin", "at_least": "6"}, "number"),
        ({"joint": "elbow", "measure": "gain_margin", "at": 0}, "at_s"),
    ],
)
def test_a_wrong_requirement_is_refused_with_the_way_out(keys, words):
    with pytest.raises(met.MetError, match=words):
        met.judge(met.Simulation(load("planar3")).run(0.1), **{"at_most": 1} | keys)
