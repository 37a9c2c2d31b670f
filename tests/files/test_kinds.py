import pytest

from met_gui.files.toml_file import toml_kind
from support.runs import SAMPLES

KINDS = {"motion": "motion", "model": "model", "study": "study", "gains": "gain sets", "scenario": "scenario"}
KINDS |= {"log": "log mapping", "scene": "scene"}


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_each_sample_is_told_for_what_it_is(path):
    assert toml_kind(path) == KINDS.get(path.stem.split("_")[0], "device profile")


def test_other_files_have_no_kind():
    assert toml_kind(SAMPLES / "trajectory_v1.csv") is None
    assert toml_kind(SAMPLES / "missing.toml") is None


@pytest.mark.parametrize("sets", ["[ set.a.elbow ]\nkp = 1", "[set]\na.elbow.kp = 1", "set.a.elbow.kp = 1"])
def test_gain_sets_are_known_however_their_tables_are_spelt(sets, tmp_path):
    (tmp_path / "a.toml").write_text(f'format = 1\narm = "planar3"\n{sets}')
    assert toml_kind(tmp_path / "a.toml") == "gain sets"
