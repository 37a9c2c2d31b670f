import csv
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import loadmat

import met_gui as met
from met_gui.engine.channels import Channel
from met_gui.engine.telemetry import StoredRows
from met_gui.logs.trajectory import read_trajectory
from met_gui.recording.export import export_run
from support.arms import load


@pytest.fixture(scope="module")
def run():
    model = load("planar3")._model
    joints = [replace(joint, name=name) for joint, name in zip(model.joints, ["=1+1", "<b>", 'a,"é'], strict=True)]
    sim = met.Simulation(met.Arm(replace(model, joints=tuple(joints), poses={})))
    sim.move({"=1+1": 0.2})
    return sim.run(3.0)


def test_csv_has_units_exact_numbers_and_no_formula(run, tmp_path):
    run.export(tmp_path / "run.CSV")
    with (tmp_path / "run.CSV").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[0] == "time [s]"
    assert {"<b>.torque [N*m]", 'a,"é.status [-]'} < set(header)
    assert not any(cell.startswith("=") for cell in header)
    assert_array_equal(np.array(rows, float)[:, header.index("'=1+1.position [rad]")], run["=1+1.position"])


@pytest.mark.parametrize("finite", [True, False])
def test_every_double_reads_back_bit_for_bit(tmp_path, finite):
    rows = np.random.default_rng(0).integers(0, 2**64, (70_000, 2), np.uint64).view(float)  # more than one block
    rows[~np.isfinite(rows)] = 0.0
    rows[:3] = [[-0.0, 5e-324], [1.7976931348623157e308, 1e22], [0.1, 1e-7] if finite else [np.inf, np.nan]]
    telemetry = StoredRows([Channel("time", "s"), Channel("a", "")], 0.001, 0, np.asfortranarray(rows))
    export_run(tmp_path / "a.csv", telemetry, [])
    header, *lines, end = (tmp_path / "a.csv").read_bytes().split(b"\r\n")
    assert (header, end) == (b"time [s],a [-]", b"")
    assert np.array([[float(cell) for cell in line.split(b",")] for line in lines]).tobytes() == rows.tobytes()


def test_an_export_plays_as_a_trajectory(run, tmp_path):
    run.export(tmp_path / "run.csv")
    assert_array_equal(read_trajectory(tmp_path / "run.csv", run.model).positions["=1+1"], run["=1+1.position"])


def test_mat_has_a_variable_for_each_channel(run, tmp_path):
    run.export(tmp_path / "run.mat")
    stored = loadmat(tmp_path / "run.mat", simplify_cells=True)
    assert list(stored["channel_names"]) == ["time", *run.channels]
    for name, variable in zip(stored["channel_names"], stored["channel_variables"], strict=True):
        assert_array_equal(stored[variable], run[name])
    assert stored["event_texts"].startswith("Move =1+1")


@pytest.mark.parametrize(("name", "message"), [("run.xlsx", "csv or .mat"), ("nowhere/run.csv", "cannot write")])
def test_a_bad_destination_is_refused(run, tmp_path, name, message):
    with pytest.raises(met.MetError, match=message):
        run.export(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["run.csv", "run.mat"])
def test_an_export_replaces_a_file_only_if_asked(run, tmp_path, name):
    (tmp_path / name).write_bytes(b"measurements")
    with pytest.raises(met.MetError, match="already exists"):
        run.export(tmp_path / name)
    assert (tmp_path / name).read_bytes() == b"measurements"
    run.export(tmp_path / name, overwrite=True)
    assert b"position" in (tmp_path / name).read_bytes()
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_recording_in_progress_refuses_every_other_writer(run, tmp_path):
    path = tmp_path / "run.mcap"
    with met.Simulation(load("planar3")) as first, met.Simulation(load("planar3")) as second:
        first.record(path, overwrite=True)
        (tmp_path / "run.csv").hardlink_to(path)
        for write, name in ((second.record, "run.mcap"), (run.save, "run.mcap"), (run.export, "run.csv")):
            with pytest.raises(met.MetError, match=f"{name} is being written"):
                write(tmp_path / name, overwrite=True)
        first.move({"elbow": 0.3})
        recorded = first.run(0.2)
    assert_array_equal(met.read_recording(path)["elbow.position"], recorded["elbow.position"])
    run.save(path, overwrite=True)
    assert len(met.read_recording(path).time) == len(run.time)
