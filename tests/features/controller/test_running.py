"""A user's controller in the tick: what it sees, when it runs, and how it repeats."""

import gc
import math
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import met_gui as met
from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.conditions.private_run import private_engine
from met_gui.features.controller import loading
from met_gui.features.controller.commands import Programs, allow_controllers
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.scenario import ArmSource
from met_gui.scenario.writer import save_as_scenario
from support.arms import columns, flywheel, load
from support.controllers import GAINS, HIDDEN_INTEGRATOR, READS_DATA, built, pd, sampled_pid
from support.runs import assert_same_bits

PID_IN_C = """int met_control(MetControl *io) {
    double error = io->command[0] - io->position[0];
    io->state[0] += io->period * error;
    io->effort[0] = io->parameters[0] * error + io->parameters[1] * io->state[0] - io->parameters[2] * io->rate[0];
    return 0;
}"""
FILE = """PARAMETERS = {"kp": 900.0, "kd": 40.0}
CHANNELS = {"count": "", "error": "rad"}
STATES = 1

def law(io):
    io.state[0] += 1
    io.channels[0], io.channels[1] = io.state[0], io.command[0] - io.position[0]
    kp, kd = io.parameters
    for j in range(io.joints):
        io.effort[j] = io.gravity[j] + kp * (io.command[j] - io.position[j]) - kd * io.rate[j]
"""
SCALE = np.array([1.0, 0.5])


def scaled(value):
    return SCALE[1] * math.sqrt(4.0) * value


def pid(io):
    error = io.command[0] - io.position[0]
    io.state[0] += io.period * error
    io.effort[0] = scaled(io.parameters[0]) * error + io.parameters[1] * io.state[0] - io.parameters[2] * io.rate[0]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return built(PID_IN_C, tmp_path_factory.mktemp("c"))


@pytest.mark.parametrize("language", ["python", "c"])
@pytest.mark.parametrize(("sample_hz", "delay"), [(1000.0, 0.0), (250.0, 0.003), (777.0, 0.0004), (8000.0, 0.00031)])
def test_it_matches_an_independent_sampled_simulation(language, sample_hz, delay, library):
    sim = met.Simulation(flywheel(2.0, drive={"effort_limit": 60.0}, kp=1.0, delay=delay))
    law = pid if language == "python" else library
    sim.set_controller(law, None, sample_hz, {"kp": 900.0, "ki": 4000.0, "kd": 50.0}, 1)
    sim.set_target("axle", 0.1)
    assert_allclose(sim.run(0.5)["axle.position"], sampled_pid(sample_hz, delay, 60.0, 500), rtol=0, atol=1e-11)


def test_it_has_only_its_joints_in_their_order_and_only_their_sensors():
    def law(io):
        io.effort[0], io.effort[1] = io.position[0], 10.0 * io.time + io.sample

    sim = met.Simulation(load("planar3"), gravity=(0, 0, 0))
    sim.set_gains("wrist", encoder_step=0.3)
    sim.run(0.5)
    sim.set_controller(law, ["wrist", "shoulder"], 500.0)
    run = sim.run(0.01)
    assert run["wrist.demand"][0] == run["wrist.encoder"][0] != run["wrist.position"][0]
    assert_allclose(run["shoulder.demand"], np.repeat(5.0 + 1.02 * np.arange(5), 2))
    assert run["elbow.integrator"].all()  # its own servo still has it


def test_its_model_is_the_nominal_one_at_the_sensed_state(tmp_path):
    def law(io):
        for j in range(3):
            io.channels[j], io.channels[3 + j] = io.gravity[j], io.bias[j]
            for k in range(3):
                io.channels[6 + 3 * j + k] = io.mass_matrix[j, k]

    in_c = """int met_control(MetControl *io) {
        for (int k = 0; k < 15; k++)
            io->channels[k] = k < 3 ? met_gravity(io)[k] : k < 6 ? met_bias(io)[k - 3] : met_mass_matrix(io)[k - 6];
        return 0;
    }"""
    arm, rates, order = load("puma560"), np.array([0.5, -0.4, 0.3, 0.2, 0.6, -0.1]), [2, 0, 1]
    rotors = [joint.drive.gearbox.ratio**2 * joint.drive.motor.inertia for joint in arm._model.moving_joints]
    weights, bias = (arm.inverse_dynamics(arm.home, v, 0 * rates)[order] for v in (0 * rates, rates))
    masses = (arm.mass_matrix(arm.home) + np.diag(rotors))[order][:, order]
    for each in (law, built(in_c, tmp_path)):
        sim = met.Simulation(arm)
        sim.add_payload(5.0, (0.1, 0.1, 0.1), held=True)
        sim.set_rates(dict(zip(arm.joints, rates, strict=True)))
        sim.set_controller(each, [arm.joints[j] for j in order], channels={f"c{k}": "" for k in range(15)})
        run = sim.run(0.001)
        assert_allclose([run[f"controller.c{k}"][0] for k in range(15)], [*weights, *bias, *masses.ravel()], atol=1e-9)


@pytest.fixture
def law_file(tmp_path):
    (tmp_path / "law.py").write_text(FILE)
    return tmp_path / "law.py"


def test_a_file_declares_itself_publishes_channels_and_restarts_at_a_reset(law_file):
    sim = met.Simulation(load("planar3"))
    sim.set_controller(law_file, ["elbow"], parameters={"kd": 30.0})
    sim.set_parameter("kp", 500.0)
    assert sim.parameters == {"kp": 500.0, "kd": 30.0}
    sim.move({"elbow": 0.2})
    run = sim.run(0.1)
    assert_allclose(run["controller.count"], np.arange(1, 101))
    assert_allclose(run["controller.error"], run["elbow.error"], atol=1e-15)
    assert run.units["controller.error"] == "rad"
    sim.reset()
    assert sim.run(0.001)["controller.count"][0] == 1
    sim.clear_controller()
    assert sim.parameters is None
    assert not sim.run(0.01)["controller.count"].any()


def test_a_reload_is_blended_and_keeps_the_state_and_a_syntax_error_changes_nothing(law_file):
    sim = met.Simulation(load("planar3"))
    sim.set_controller(law_file, "elbow")
    sim.push(force=(0, 0, -20.0))
    before = sim.run(2.0)["elbow.torque"][-1]
    law_file.write_text(FILE.replace("io.state[0] += 1", "io.state[0] +="))
    with pytest.raises(met.MetError, match=r"law\.py, line 6"):
        sim.set_controller(law_file, "elbow")
    law_file.write_text(FILE.replace("io.gravity[j] +", "30.0 +"))
    sim.set_controller(law_file, "elbow")
    run = sim.run(3.0)
    assert np.abs(np.diff(run["elbow.torque"], prepend=before)).max() < 0.1
    assert run["controller.count"][0] == 2001
    assert np.ptp(run["elbow.position"]) > 0.01


def test_a_run_that_begins_under_a_controller_repeats_here_and_elsewhere_only_on_request(tmp_path):
    sim = met.Simulation(load("planar3"))
    sim.set_controller(pid, "elbow", 2000.0, {"kp": 900.0, "ki": 4000.0, "kd": 50.0}, 1)
    sim.move({"elbow": 0.2})
    sim.run(0.1)
    sim.record(tmp_path / "a.mcap")
    sim.set_parameter("kp", 700.0)
    run = sim.run(0.1)
    sim.close()
    assert_same_bits(run.repeat(), run)
    assert_same_bits(met.read_recording(tmp_path / "a.mcap").repeat(), run)
    script = """import met_gui as met
run = met.read_recording("a.mcap")
try:
    run.repeat()
except met.MetError as error:
    print(error.code)
print(abs(run.repeat(allow_code=True)["elbow.torque"] - run["elbow.torque"]).max() < 1e-9)"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["code_not_allowed", "True"], done.stderr


def test_reading_a_scenario_runs_no_code_and_playing_it_needs_the_users_word(tmp_path):
    (tmp_path / "law.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n{FILE}")
    (tmp_path / "s.toml").write_text("""format = 1
arm = "planar3"
duration_s = 0.2
command = [
    { at_s = 0, controller = { file = "law.py", joints = ["elbow"] } },
    { at_s = 0.1, parameter = { name = "kp", value = 300 } },
]
requirement = [{ channel = "controller.count", measure = "final", at_least = 200 }]
""")
    scenario = read_scenario(tmp_path / "s.toml")
    with pytest.raises(met.MetError, match="--allow-code"):
        ScenarioPlayer(scenario)
    assert not (tmp_path / "ran").exists()
    met.Simulation(load("planar3")).set_controller(tmp_path / "law.py")
    player = ScenarioPlayer(scenario)
    player.run()
    assert player.passed
    save_as_scenario(player.session, ArmSource("planar3"), tmp_path / "again.toml")
    saved = read_scenario(tmp_path / "again.toml")
    allow_controllers(command for _, command in saved.commands)
    again = ScenarioPlayer(saved)
    again.run()
    assert_allclose(again.engine.readback.positions, player.engine.readback.positions, rtol=0, atol=0)


def test_plain_python_runs_flat_out_with_a_message_and_never_in_real_time():
    seen = []

    def law(io):
        seen.append(io.time)
        io.effort[:] = io.gravity

    sim = met.Simulation(load("planar3"))
    with pytest.warns(RuntimeWarning, match=f"line {law.__code__.co_firstlineno + 1}: numba cannot compile"):
        sim.set_controller(law, sample_hz=100.0)
    assert np.abs(columns(sim.run(0.1), load("planar3"), "error")).max() < 1e-9
    assert seen == pytest.approx(np.arange(10) / 100)
    with pytest.raises(met.MetError, match="cannot run in real time"):
        sim.start()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((3,), "a function of one argument"),
        (("nowhere.py",), "not a file"),
        (("law.c",), "compile it"),
        ((lambda: 0,), "one argument"),
        ((pd, []), "at least one joint"),
        ((pd, ["elbow", "elbow"]), "twice"),
        ((pd, ["elbw"]), "did you mean"),
        ((pd, None, 0.0), "sample rate"),
        ((pd, None, 1000.0, {"kp": math.nan}), "kp"),
        ((pd, None, 1000.0, [1.0]), "mapping"),
        ((pd, None, 1000.0, GAINS, 10**6), "states"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    sim = met.Simulation(load("planar3"))
    with pytest.raises(met.MetError, match=message):
        sim.set_controller(*arguments)
    assert sim.parameters is None


def test_nothing_else_may_set_its_joints_torque_and_stop_still_brakes():
    sim = met.Simulation(load("pa10"))
    sim.set_controller(pd, parameters={"kp": 900.0, "kd": 5.0})
    surface = sim.constrain("surface")
    for command in (lambda: sim.set_torque("elbow", 1.0), lambda: sim.press(5.0, surface)):
        with pytest.raises(met.MetError, match="a controller of your own has"):
            command()
    sim.run(0.1)
    sim.emergency_stop()
    assert not sim.run(0.1)["elbow.torque"].any()


def test_runs_do_not_share_the_static_variables_of_a_library(tmp_path):
    library, sims = built(HIDDEN_INTEGRATOR, tmp_path), [met.Simulation(flywheel(kp=1.0)) for _ in range(2)]
    for sim in sims:
        sim.set_controller(library, parameters={"kp": 500.0, "kd": 40.0})
        sim.set_target("axle", 0.1)
    first, second = (sim.run(0.5) for sim in sims)
    assert_same_bits(second, first)
    assert_same_bits(first.repeat(), first)


def test_loading_python_again_sees_its_data_as_they_now_are(tmp_path):
    sim = met.Simulation(flywheel(kp=1.0))
    for folder, gain in [("a", 1.0), ("b", 2.0), ("b", 3.0)]:
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "law.py").write_text(READS_DATA)
        (tmp_path / folder / "k.txt").write_text(str(gain))
        sim.set_controller(tmp_path / folder / "law.py")
        assert sim.run(1.1)["axle.demand"][-1] == pytest.approx(gain + 1 / 200)


@pytest.mark.filterwarnings("ignore:.*plain Python")
def test_runs_do_not_share_the_objects_of_a_file_of_plain_python(tmp_path):
    (tmp_path / "law.py").write_text("seen = {}\ndef law(io):\n    io.effort[0] = seen[len(seen)] = len(seen)\n")
    sim = met.Simulation(flywheel(kp=1.0))
    sim.set_controller(tmp_path / "law.py")
    run = sim.run(0.01)
    assert_same_bits(run.repeat(), run)


@pytest.mark.filterwarnings("ignore:.*plain Python")
def test_a_repeat_and_an_analysis_leave_the_objects_of_a_scripts_function_alone():
    seen = []

    def law(io):
        seen.append(io.time)
        io.effort[0] = len(seen)

    sim = met.Simulation(flywheel(kp=1.0))
    sim.set_controller(law)
    run = sim.run(0.01)
    assert_same_bits(run.repeat(), run)
    point = OperatingPoint.of(sim._engine)
    private_engine(point, point.posture.payload, ()).advance(5)
    assert len(seen) == 10
    with pytest.raises(met.MetError, match="law does not give the recorded efforts"):
        sim.run(0.01).repeat()


@pytest.mark.parametrize("between", ["nothing", "reset"])
def test_a_run_that_begins_part_way_repeats_unless_its_library_hides_state(between, library, tmp_path):
    def second_run(path, **options):
        sim = met.Simulation(flywheel(kp=1.0))
        sim.set_controller(path, **options)
        sim.set_target("axle", 0.1)
        sim.run(0.1)
        if between == "reset":
            sim.reset()
        return sim.run(0.1)

    run = second_run(library, parameters={"kp": 900.0, "ki": 4000.0, "kd": 50.0}, states=1)
    assert_same_bits(run.repeat(), run)
    with pytest.raises(met.MetError, match=r"law\.so does not give the recorded efforts"):
        second_run(built(HIDDEN_INTEGRATOR, tmp_path), parameters=GAINS).repeat()


def test_code_that_is_still_loading_holds_up_no_other_controller(tmp_path, monkeypatch):
    sim, load_code = met.Simulation(flywheel(kp=1.0)), loading.load

    def load_unlocked(code, **options):
        assert not sim._engine.blueprint.kept(Programs).lock.locked()
        return load_code(code, **options)

    monkeypatch.setattr(loading, "load", load_unlocked)
    sim.set_controller(built(HIDDEN_INTEGRATOR, tmp_path), parameters=GAINS)
    assert sim.parameters == GAINS


@pytest.mark.filterwarnings("ignore:.*plain Python")
def test_short_runs_share_a_thread_that_keeps_none_of_them_alive():
    threads = set()

    def law(io):
        threads.add(threading.current_thread())

    sim = met.Simulation(flywheel(kp=1.0))
    sim.set_controller(law)
    for _ in range(5):
        sim.run(0.002)
    assert len(threads) == 1
    runtime = weakref.ref(sim._engine._runtime)
    del sim
    gc.collect()
    assert runtime() is None


def test_a_law_that_returns_its_effort_is_refused():
    def returns(io):
        return 900.0 * (io.command[0] - io.position[0])

    with pytest.raises(met.MetError, match=r"write it to io\.effort"):
        met.Simulation(flywheel(kp=1.0)).set_controller(returns)
