import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import met_gui as met
from met_gui.logs import files
from met_gui.logs.trajectory import read_trajectory
from support.arms import flywheel, load, with_passive_wrist

CLEAN = "time [s],waist [deg],wrist_roll [rad]\n0,10,-0.25\n0.5,12.5,1.125\n2,-30,0\n"


def read(tmp_path, content):
    path = tmp_path / "motion.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_trajectory(path, load("puma560")._model)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN + "# the end, at last\n",
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace("\n", "\n,,\n\n"),
        "Bench test 4, with time to spare\n\n" + CLEAN,
        CLEAN.upper().replace("_", " "),
        CLEAN.replace(",", " , ").replace("-", "−"),
        "".join(f",{line},\n" for line in CLEAN.splitlines()),
        'Wrist_Roll (rad),t_ms,waist_deg\n"-0,25",0,10\n"1,125",500,"12,5"\n0,2e3,-30',
    ],
)
def test_files_as_they_are_really_saved_give_the_clean_result(tmp_path, content):
    trajectory = read(tmp_path, content)
    assert trajectory.times == (0.0, 0.5, 2.0)
    assert trajectory.positions["waist"] == pytest.approx([math.radians(angle) for angle in (10, 12.5, -30)], rel=1e-15)
    assert trajectory.positions["wrist_roll"] == (-0.25, 1.125, 0.0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace(" [deg]", ""), r"'waist' has no unit; head it waist \[deg\]"),
        (CLEAN.replace("[deg]", "[mm]"), "cannot be in mm"),
        (CLEAN.replace("waist", "wiast"), "did you mean 'waist'"),
        (CLEAN.replace("wrist_roll", "Waist"), "two columns hold waist"),
        (CLEAN.replace("0.5,", ","), "line 3, column 'time .s.': the cell is empty"),
        (CLEAN.replace("0.5,", "#REF!,"), "'#REF!' is not a plain number"),
        (CLEAN.replace("12.5", "1_2"), "'1_2' is not a plain number"),
        (CLEAN.replace("12.5", "170"), "line 3: waist: .* out of range"),
        (CLEAN.replace("2,-30", "0.5,-30"), "line 4: the time 0.5 s does not follow"),
        (CLEAN.replace(".", ","), "line 2 has a value under no heading"),
        (CLEAN.replace("2,-30", '"2,000",-30'), "could mean 2 or 2000"),
        ("time [ms];waist [deg]\n0;0,5\n1.500;1\n", "could mean 1.5 or 1500"),
        (CLEAN.split("\n", 1)[1], "no header row"),
        ("time,waist [deg]\n0,1\n", "at least two rows"),
        (b"PK\3\4\0\0", "save the sheet as CSV"),
        ("", "no header row"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, content, message):
    with pytest.raises(met.MetError, match=rf"motion\.csv.*{message}"):
        read(tmp_path, content)


def test_a_file_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGEST_CSV", 20)
    with pytest.raises(met.MetError, match="the limit for a CSV file"):
        read(tmp_path, CLEAN)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.integers(0, len(CLEAN)), st.integers(0, 6), st.text(',;"\n\r\t\0.-e9[]( ', max_size=5))
def test_damage_gives_a_refusal_or_a_trajectory_that_plays(tmp_path_factory, at, length, inserted):
    try:
        trajectory = read(tmp_path_factory.getbasetemp(), CLEAN[:at] + inserted + CLEAN[at + length :])
    except met.MetError:
        return
    assert all(len(values) == len(trajectory.times) > 1 for values in trajectory.positions.values())


def test_a_column_of_remarks_is_passed_over_but_not_a_misspelt_joint(tmp_path):
    assert read(tmp_path, "t,Remarks,waist_deg\n0,lift,0\n1,,90\n").positions == {"waist": (0.0, math.pi / 2)}
    with pytest.raises(met.MetError, match="did you mean 'elbow'"):
        read(tmp_path, "t,elbw,waist_deg\n0,1°,0\n1,2°,90\n")


def test_an_export_plays_with_its_base_and_passive_joints_and_past_a_limit(tmp_path):
    arm = with_passive_wrist(tmp_path)
    sim = met.Simulation(arm)
    sim.set_base("floating", mass=50.0, inertia=(5.0, 5.0, 5.0))
    run = sim.run(0.01)
    run.telemetry.rows[-1, run.telemetry.column("elbow.position")] = 1.01
    run.export(tmp_path / "run.csv")
    assert "base.x" in run
    positions = read_trajectory(tmp_path / "run.csv", arm._model).positions
    assert (list(positions), positions["elbow"][-1]) == (["elbow"], 1.0)
    sim.play_trajectory(tmp_path / "run.csv")


def test_a_file_with_torques_says_that_they_are_left_out(tmp_path):
    (tmp_path / "rig.csv").write_text("t,elbow [rad],elbow_torque [Nm],ambient [C]\n0,0.1,3,20\n1,0.2,4,21\n")
    sim = met.Simulation(load("planar3"))
    sim.play_trajectory(tmp_path / "rig.csv")
    notices = " ".join(event.text for event in sim.run(0.001).events if event.kind == "notice")
    assert "torques (elbow_torque [Nm]) were left out" in notices
    assert "ambient" in notices


def test_empty_cells_are_filled_and_a_repeated_row_counts_once(tmp_path):
    trajectory = read(tmp_path, ",time [ns],waist [rad],elbow [rad]\n0,0,0,-1\n1,1e9,,-2\n2,1e9,,-2\n3,2e9,1,nan\n")
    assert (trajectory.times, trajectory.positions) == ((0, 1, 2), {"waist": (0, 0.5, 1), "elbow": (-1, -2, -2)})


@pytest.mark.parametrize(("step", "last"), [(0.1, 190), (30.0, -170)])
def test_a_wrap_is_undone_but_a_move_that_the_joint_can_make_stays(tmp_path, step, last):
    rows = "".join(f"{step * row},{angle}\n" for row, angle in enumerate((160, 170, 180, -170)))
    arm = flywheel()
    (tmp_path / "spin.csv").write_text(f"t,{arm.joints[0]} [deg]\n" + rows)
    trajectory = read_trajectory(tmp_path / "spin.csv", arm._model)
    assert trajectory.positions[arm.joints[0]][-1] == pytest.approx(math.radians(last))
    assert bool(trajectory.notes) == (last > 0)
