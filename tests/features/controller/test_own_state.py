"""A controller that keeps state outside ``io.state``: it runs as written, and repeats exactly or not at all."""

import itertools
import math
import sys
from types import SimpleNamespace

import pytest

import met_gui as met
from met_gui.recording.run import engine_to_repeat
from met_gui.scenario.judge import Judge, PastState
from support.arms import flywheel
from support.controllers import GAINS, HIDDEN_INTEGRATOR, built
from support.runs import assert_same_bits

pytestmark = pytest.mark.filterwarnings("ignore:.*plain Python")
PD_IN_C = """int met_control(MetControl *io) {
    io->effort[0] = 500 * (io->command[0] - io->position[0]) - 40 * io->rate[0];
    return 0;
}"""


def started(law, **options):
    sim = met.Simulation(flywheel(kp=1.0))
    sim.set_controller(law, **options)
    sim.set_target("axle", 0.1)
    return sim


def counter():
    count = 0.0

    def step():
        nonlocal count
        count += 1.0
        return count

    return step


def counting_law():
    count = 0.0

    def law(io):
        nonlocal count
        count += 1.0
        io.effort[0] = count

    return law


def law_with_counting_helper():
    step = counter()

    def law(io):
        io.effort[0] = step()

    return law


@pytest.mark.parametrize("make", [counting_law, law_with_counting_helper])
def test_a_nonlocal_variable_lasts_and_repeats(make):
    with pytest.warns(RuntimeWarning, match="nonlocal variable count"):
        sim = started(make())
    run = sim.run(0.005)
    assert run["axle.demand"].tolist() == [1, 2, 3, 4, 5]
    assert_same_bits(run.repeat(), run)
    sim.set_controller(make())
    assert sim.run(0.002)["axle.demand"].tolist() == [1, 2]


def test_a_law_with_a_nonlocal_variable_has_margins():
    error = 0.0

    def law(io):
        nonlocal error
        error = io.command[0] - io.position[0]
        io.effort[0] = 500 * error - 40 * io.rate[0]

    assert 10 < started(law).loop_response("axle").phase_margin < 90


def test_two_variables_of_one_name_are_not_merged():
    first, second = counter(), counter()

    def law(io):
        io.effort[0] = first() + second()

    run = started(law).run(0.002)
    assert run["axle.demand"].tolist() == [2, 4]
    with pytest.raises(met.MetError, match="no copy can be made"):
        run.repeat()


def test_a_repeat_that_would_change_a_scripts_objects_is_refused():
    kept = {"count": 0}

    def law(io):
        io.effort[0] = kept["count"] = kept["count"] + 1

    sim = started(law)
    for run in (sim.run(0.005), sim.run(0.005)):
        with pytest.raises(met.MetError, match="uses objects of the program"):
            run.repeat()
    assert kept == {"count": 10}


def test_a_repeat_has_its_own_copy_of_an_imported_module(tmp_path, monkeypatch):
    (tmp_path / "tally").mkdir()
    (tmp_path / "tally/store.py").write_text("seen = []\n")
    (tmp_path / "tally/count.py").write_text("from . import store\ndef step():\n    store.seen += [0]\n")
    (tmp_path / "law.py").write_text(
        "import tally.count\nfrom tally.store import seen\n"
        "def law(io):\n    tally.count.step()\n    io.effort[0] = len(seen)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    sim = started(tmp_path / "law.py")
    first, second = sim.run(0.005), sim.run(0.005)
    assert_same_bits(first.repeat(), first)
    with pytest.raises(met.MetError, match="does not give the recorded efforts"):
        second.repeat()
    assert len(sys.modules["tally.store"].seen) == 10


def test_a_repeat_from_the_start_is_refused_if_it_differs(tmp_path, monkeypatch):
    monkeypatch.setattr(math, "tally", itertools.count(), raising=False)
    (tmp_path / "law.py").write_text("import math\ndef law(io):\n    io.effort[0] = next(math.tally)\n")
    run = started(tmp_path / "law.py").run(0.005)
    for repeat in (met.Run.repeat, engine_to_repeat):
        with pytest.raises(met.MetError, match="does not give the recorded efforts"):
            repeat(run)


@pytest.mark.parametrize("cleared", [False, True])
def test_giving_plain_python_again_reads_its_data_again(cleared, tmp_path):
    data, path = tmp_path / "k.txt", tmp_path / "law.py"
    path.write_text(
        "from pathlib import Path\nD = {'k': float(Path(__file__).with_name('k.txt').read_text())}\n"
        "def law(io):\n    io.effort[0] = D['k']\n"
    )
    data.write_text("1")
    sim = started(path)
    sim.run(0.01)
    data.write_text("5")
    if cleared:
        sim.clear_controller()
    sim.set_controller(path)
    assert sim.run(1.1)["axle.demand"][-1] == pytest.approx(5)


def test_a_margin_is_judged_in_a_run_that_begins_part_way(tmp_path):
    sim = started(built(PD_IN_C, tmp_path))
    sim.run(1.0)
    run = sim.run(1.0)
    margin = sim.loop_response("axle").phase_margin
    for bound, passes in [(margin - 0.1, True), (margin + 0.1, False)]:
        assert met.judge(run, joint="axle", measure="phase_margin", at_s=1.5, at_least_deg=bound).passed == passes


def test_a_margins_state_has_the_controllers_own_variables_or_is_refused(tmp_path):
    sim = met.Simulation(flywheel(kp=1.0))
    judge = Judge(sim._engine)
    sim.record(tmp_path / "run.mcap")
    sim.set_controller(built(HIDDEN_INTEGRATOR, tmp_path), parameters=GAINS)
    sim.set_target("axle", 0.1)
    sim.run(10.5)
    sim.stop_recording()
    run = met.read_recording(tmp_path / "run.mcap")
    assert len(run.snapshots) > 1
    verdict = SimpleNamespace(requirement=SimpleNamespace(ticks=range(10_100, 10_100)))
    for state in (PastState.of(run, 10_100), judge._state_for(verdict)):
        assert state.engine().readback.parts["q"][0] == run["axle.position"][10_100]
    sim.set_target("axle", 0.2)
    sim.run(0.1)
    with pytest.raises(met.MetError, match="does not give the recorded efforts"):
        PastState.of(sim.run(0.1), 10_650).engine()
